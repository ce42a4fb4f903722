"""The parts of the L1 solver, which `solvers/proximal/minimise.py` puts together."""

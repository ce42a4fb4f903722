"""The parts of the L1 solver, which `solvers/proximal.py` puts together."""

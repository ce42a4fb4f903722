"""Proximal Newton on working sets, for penalties with kinks. `path.py` joins the parts."""

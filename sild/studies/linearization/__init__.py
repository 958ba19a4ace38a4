"""Linear models of an aircraft, its modes, and the stability margins of its loops."""

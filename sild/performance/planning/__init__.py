"""Trajectory prediction and optimization of whole flights, in pure Python."""

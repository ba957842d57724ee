"""Byte-level stand-ins for devices, served on loopback TCP."""

"""Turns time and deliveries into runs."""

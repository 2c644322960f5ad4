"""Tests of agents: running them on stand-ins or on real models, and making one from a run."""

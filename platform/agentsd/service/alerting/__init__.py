"""The parts of alerting: what deserves an alert, how it is written, and how it reaches a receiver."""

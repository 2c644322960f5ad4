"""The use cases, each written once, and the wiring behind them."""

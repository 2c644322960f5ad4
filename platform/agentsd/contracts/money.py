"""How an amount of money is written, wherever a person reads it."""

import math


def dollars(amount: float) -> str:
    """To the cent and, below a dollar, to three significant digits, so that nothing that was spent shows as zero."""
    if not 0 < amount < 1:
        return f"${amount:,.2f}"
    places = 2 - math.floor(math.log10(amount))
    return f"${amount:.{places}f}".rstrip("0").ljust(len("$0.00"), "0")

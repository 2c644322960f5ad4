"""The tables of the texts that can be searched."""

from agentsd.store.projection import Projection

PROJECTIONS: tuple[Projection, ...] = ()

"""Where a problem lives: its region, the places in it, and points spread evenly over them."""

from cwpinn.geometry.domain import SLACK, Domain, Place
from cwpinn.geometry.planar import Corner
from cwpinn.geometry.sampling import Points

__all__ = ["SLACK", "Corner", "Domain", "Place", "Points"]

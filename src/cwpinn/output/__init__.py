"""Pictures, reports and exports of a solution."""

from cwpinn.output.animation import animate
from cwpinn.output.exports import export
from cwpinn.output.pictures import plot
from cwpinn.output.report import write_report, write_results

__all__ = ["animate", "export", "plot", "write_report", "write_results"]

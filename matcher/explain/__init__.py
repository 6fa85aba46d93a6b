"""Why a ticket has no lobby. The full account is `analysis.explain`."""

from evenmatch.matcher.explain.short import short_reason

__all__ = ["short_reason"]

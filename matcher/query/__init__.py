"""The query language: Lucene's classic syntax over a ticket's properties."""

from evenmatch.matcher.query.errors import QueryError
from evenmatch.matcher.query.query import Query, QueryClause

__all__ = ["Query", "QueryClause", "QueryError"]

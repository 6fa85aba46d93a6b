"""Every route of the API."""

from evenmatch.gateway.routes import (
    experiments,
    ladders,
    lobbies,
    operations,
    players,
    queues,
    settings,
    tickets,
)

ROUTES = [
    *tickets.routes,
    *lobbies.routes,
    *players.routes,
    *ladders.routes,
    *queues.routes,
    *settings.routes,
    *experiments.routes,
    *operations.routes,
]

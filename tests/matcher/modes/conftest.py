from tests.matcher.lobbies.conftest import new_game

__all__ = ["new_game"]

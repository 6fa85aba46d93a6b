from functools import partial

import pytest

from tests.matcher.lobbies.game import Game


@pytest.fixture(params=[False, True], ids=["running on", "restarting"])
def new_game(request):
    return partial(Game, restarts=request.param)

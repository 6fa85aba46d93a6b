"""The model that a ladder's settings ask for."""

from evenmatch.schemas.ladder_settings import LadderSettings
from evenmatch.skill.ratings.adaptive import Adaptive
from evenmatch.skill.ratings.elo import Elo
from evenmatch.skill.ratings.fide import Fide
from evenmatch.skill.ratings.glicko2 import Glicko2
from evenmatch.skill.ratings.model import Model
from evenmatch.skill.ratings.trueskill import TrueSkill


def make_model(settings: LadderSettings) -> Model:
    match settings.model:
        case "elo":
            return Elo(settings.k)
        case "fide":
            return Fide()
        case "glicko2":
            return Glicko2(settings.tau, settings.period_sec)
        case "trueskill":
            return TrueSkill(settings.beta, settings.tau, settings.draw_probability)
        case "weng-lin":  # these two are slow to import
            from evenmatch.skill.ratings.weng_lin import WengLin

            return WengLin(settings.beta, settings.tau)
        case "adaptive" if settings.reads:
            from evenmatch.skill.ratings.reading import Reading

            return Reading(settings.reads)
        case "adaptive":
            return Adaptive()

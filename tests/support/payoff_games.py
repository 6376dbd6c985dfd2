"""Users' games with payoffs, several players, a team or a cue to remember, and some players."""

import gymnasium
import numpy as np
from gymnasium import spaces
from pettingzoo import AECEnv, ParallelEnv

from sparring.envs import kit


class Ladder(AECEnv):
    """In each of two laps, an agent is paid its action. With 0 it pays 1 and leaves the game."""

    def __init__(self, agents=3):
        self.possible_agents = [f"agent_{n}" for n in range(agents)]

    def observation_space(self, agent):
        return spaces.Discrete(2)

    def action_space(self, agent):
        return spaces.Discrete(3)

    def observe(self, agent):
        return min(self.laps[agent], 1)

    def reset(self, seed=None, options=None):
        self.agents, self.agent_selection = self.possible_agents[:], self.possible_agents[0]
        self.laps, self.rewards, self._cumulative_rewards = (
            dict.fromkeys(self.agents, 0) for _ in range(3)
        )
        self.terminations, self.truncations = (dict.fromkeys(self.agents, False) for _ in range(2))
        self.infos = {agent: {} for agent in self.agents}

    def step(self, action):
        agent = self.agent_selection
        if self.terminations[agent]:
            return self._was_dead_step(action)
        self.laps[agent] += 1
        self.rewards = dict.fromkeys(self.agents, 0) | {agent: action or -1}
        self.terminations[agent] = action == 0 or self.laps[agent] == 2
        self._cumulative_rewards[agent] = 0
        self._accumulate_rewards()
        self.agent_selection = self.agents[(self.agents.index(agent) + 1) % len(self.agents)]
        self._deads_step_first()
        return None


class Offers(ParallelEnv):
    """All offer 0, 1 or 2 at once. Each is paid its own offer, or as a `team` the lowest."""

    def __init__(self, agents=2, team=False):
        self.possible_agents, self.team = list(range(agents)), team

    def observation_space(self, agent):
        return spaces.Discrete(1)

    def action_space(self, agent):
        return spaces.Discrete(3)

    def reset(self, seed=None, options=None):
        self.agents = self.possible_agents[:]
        return dict.fromkeys(self.agents, 0), {}

    def step(self, actions):
        self.agents = []
        rewards = dict.fromkeys(actions, min(actions.values())) if self.team else actions
        return {}, rewards, dict.fromkeys(actions, True), {}, {}


class Jackpot(Offers):
    """The higher offer wins 1. The highest of all, which random play never offers, wins 100."""

    def action_space(self, agent):
        return spaces.Discrete(60_000)

    def step(self, actions):
        observations, _, *rest = super().step(actions)
        lead = np.sign(actions[0] - actions[1]) * (100 if 59_999 in actions.values() else 1)
        return observations, {0: lead, 1: -lead}, *rest


class Recall(gymnasium.Env):
    """It shows a cue, and two steps later pays for naming it."""

    observation_space, action_space = spaces.Discrete(3), spaces.Discrete(2)

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.cue, self.steps = int(self.np_random.integers(2)), 0
        return self.cue, {}

    def step(self, action):
        self.steps += 1
        return 2, float(self.steps == 3 and action == self.cue), self.steps == 3, False, {}


PATH = kit.HEADER  # the actions so far, as the digits of a binary number after a leading 1
# By those actions. Each seat does best by its own return, whatever that does to the others.
RETURNS = np.array(
    [[9, 0, 0], [1, 3, 1], [9, 0, 0], [0, 2, 5], [2, 1, 1], [9, 0, 0], [4, 4, 4], [9, 0, 0]], float
)


@kit.compiled
def both(state, seat, out):
    out[0], out[1] = 0, 1
    return 2


@kit.compiled
def show_path(state, seat, out):
    out[state[PATH]] = 1


@kit.compiled
def choose_in_turn(state, actions, rewards):
    seat = kit.sole_mover(state)
    state[PATH] = 2 * state[PATH] + actions[seat]
    state[kit.MOVERS] = 1 << seat + 1
    if seat == 2:
        for each in range(3):
            rewards[each] += RETURNS[state[PATH] - 8, each]
        kit.end(state, 1)


class Three(kit.CompiledGame):
    """Three seats choose in turn. Good play is 1, 1, 0, although 0 looks best to the first."""

    endings = ("illegal move", "chosen")
    seats, hidden_information = 3, False

    @property
    def logic(self):
        return kit.Rules(both, choose_in_turn, show_path)

    @property
    def action_count(self):
        return 2

    @property
    def observation_space(self):
        return spaces.Box(0, 1, (16,), np.int8)

    def start(self, seeds):
        state = kit.blank_state(PATH + 1)
        state[PATH] = 1
        return state


@kit.compiled
def gamble(state, actions, rewards):
    """Seat 0 wins 1 for sure, or wins 9 one time in three and otherwise loses 1."""
    if kit.sole_mover(state) == 0:
        state[PATH], state[kit.MOVERS] = actions[0], 2
    else:
        kit.settle(state, rewards, 1, (-1 if kit.roll(state, 3) else 9) if state[PATH] else 1)


class Stakes(Three):
    seats, chance, hidden_information = 2, True, None

    @property
    def logic(self):
        return kit.Rules(both, gamble, show_path)


class Hidden(Stakes):
    hidden_information = True


def constant(game, action):
    return lambda observation, mask, rng: action


def now_and_then(game):
    return lambda observation, mask, rng: 59_999 * (rng.random() < 0.1)


def kuhn_equilibrium(game):
    """Never open the betting. After a check, bet the king and a third of the jacks.

    Facing a bet, call with the king and a third of the queens.
    """

    def pick(observation, mask, rng):
        card, bets = observation[2:5].argmax(), observation[5:].reshape(3, 2)
        by_card = (0, 1 / 3, 1) if bets[:, 1].any() else (1 / 3, 0, 1) if bets.any() else (0, 0, 0)
        return int(rng.random() < by_card[card])

    return pick

"""CPU seconds to trace MiniGrid's DoorKey-8x8: one layout whole, and an agent on all of them."""

import time

import numpy as np

import verixrl

SOURCE = "gym:MiniGrid-DoorKey-8x8-v0"
WALL, DOOR, KEY, GOAL = 2, 4, 5, 8
LEFT, RIGHT, FORWARD, PICKUP, TOGGLE = 0, 1, 2, 3, 5


def agent(observation):
    """Head for the key, the door and the goal in turn where they are in view, or else roam."""
    view = observation["image"]
    kinds, (ahead, _, state) = view[:, :, 0], view[3, 5]
    if ahead == KEY or (ahead == DOOR and state):
        return PICKUP if ahead == KEY else TOGGLE if kinds[3, 6] == KEY else RIGHT
    for wanted in (GOAL, DOOR) if kinds[3, 6] == KEY else (KEY,):
        for across, along in np.argwhere(kinds == wanted)[:1]:
            if along == 6 and across != 3:
                return LEFT if across < 3 else RIGHT
    return RIGHT if ahead == WALL else FORWARD


if __name__ == "__main__":
    verixrl.check("gym:MiniGrid-Empty-5x5-v0", 'P=? [F "goal"]', policy=agent)
    began = time.process_time()
    model = verixrl.trace(SOURCE, reset_seed=0, jobs=1)
    print(f"one layout: {model.n_states:,} states, {time.process_time() - began:.1f} s")
    began = time.process_time()
    found = verixrl.check(SOURCE, 'P=? [F "goal"]', policy=agent, jobs=1)
    print(f"all layouts: {found.model.n_states:,} states, {time.process_time() - began:.1f} s")
    print(found.headline())

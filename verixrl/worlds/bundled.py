"""The models that come with verixrl, by name."""

BUNDLED = {
    "two-ways": "a 10×10 frozen lake with a way round either side of the holes",
    "three-doors": "two rooms, and three doors in the wall between them",
    "one-passage": "a single winding passage: no choice of route",
}

BUILT_IN_CODE = {
    "capture-the-flag": "two teams on a 10×10 field; blue is the agent, and red patrols",
    "parking": "a car with heading and speed must park, clear of the walls and of another car",
    "navigation": "a robot with a heading must reach a goal, clear of hazards and vases",
}
"""Each is built by the function of its name, in the module of its name."""

BUNDLED |= BUILT_IN_CODE

"""The models that come with verixrl, by name."""

BUNDLED = {
    "two-ways": "a 10×10 frozen lake with a way round either side of the holes",
    "three-doors": "two rooms, and three doors in the wall between them",
    "one-passage": "a single winding passage: no choice of route",
}

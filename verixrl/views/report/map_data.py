"""A scene as the compressed JSON that templates/map.js draws."""

import base64
import gzip
import json
from typing import Any

from verixrl.core.arrays import Floats, Ints
from verixrl.views.scenes.plane import Plane
from verixrl.views.scenes.scene import ALERT, INK, Layer, Readout, Scene


def map_data(scene: Scene) -> str:
    plane, slices, heat = scene.plane, scene.plane.slices, scene.heat
    content = {
        "height": plane.height,
        "width": plane.width,
        "axes": plane.axes,
        "lows": plane.lows,
        "block": plane.block,
        "wall": plane.wall_name,
        "hazard": plane.model.hazard,
        "marks_starts": plane.marks_starts,
        "variables": [{"name": each.name, "boolean": each.boolean} for each in slices.variables],
        "slices": slices.values.tolist(),
        "opening": scene.opening,
        "focus": None if scene.focus is None else int(plane.tiles[scene.focus]),
        "pieces": [vars(piece) for piece in slices.pieces],
        "facing": _facing(plane),
        "ground": plane.ground.tolist(),
        "heat": heat and _located(plane, heat.states) | {"amounts": _rounded(heat.shades)},
        "starts": plane.starts.tolist(),
        "goals": plane.goals.tolist(),
        "readout": _readout(plane, scene.readout),
        "overlays": [
            {
                "name": overlay.name,
                "colour": overlay.colour,
                "name_tile": overlay.name_tile,
                "layers": [_layer(plane, layer) for layer in overlay.layers],
                "readout": _readout(plane, overlay.readout),
                "runs": [
                    {"tiles": run.tiles.tolist(), "ending": run.ending} for run in overlay.runs
                ],
            }
            for overlay in scene.overlays
        ],
    }
    text = json.dumps(content, separators=(",", ":"), allow_nan=False)
    return base64.b64encode(gzip.compress(text.encode(), 4, mtime=0)).decode()


def _located(plane: Plane, states: Ints) -> dict[str, Any]:
    slices = plane.slices.of[states].tolist() if plane.slices.variables else None
    return {"tiles": plane.tiles[states].tolist(), "slices": slices}


def _rounded(numbers: Floats | Ints | None) -> list[float] | None:
    return None if numbers is None else list(numbers.round(2).tolist())


def _facing(plane: Plane) -> dict[str, Any] | None:
    if plane.facing is None:
        return None
    variable = plane.model.variables[plane.facing.column]
    return {
        "column": plane.slices.variables.index(variable),
        "directions": dict(enumerate(plane.facing.directions.tolist(), variable.low)),
    }


def _layer(plane: Plane, layer: Layer) -> dict[str, Any]:
    places = (
        {"tiles": layer.tiles.tolist()} if layer.states is None else _located(plane, layer.states)
    )
    return places | {
        "kind": layer.kind,
        "colour": {INK: "ink", ALERT: "alert"}.get(layer.colour, layer.colour),
        "amounts": _rounded(layer.amounts),
        "chances": _rounded(layer.chances),
    }


def _readout(plane: Plane, readout: Readout | None) -> dict[str, Any] | None:
    if readout is None:
        return None
    positions = plane.positions[readout.states] + plane.lows
    return _located(plane, readout.states) | {
        "title": readout.title,
        "positions": positions.T.tolist() if plane.block > 1 else None,
        "columns": list(readout.columns.items()),
    }

"""A scene as the compressed JSON that templates/map.js draws."""

import base64
import gzip
import json
from typing import Any

import numpy as np

from verixrl.views.scenes.plane import Plane
from verixrl.views.scenes.scene import ALERT, HOLE, INK, SHADES, WALL, Layer, Readout, Scene


def map_data(scene: Scene) -> str:
    plane, mdp = scene.plane, scene.plane.model
    shades = np.zeros(len(plane.ground), int)
    if scene.heat:
        shades[plane.tiles[scene.heat.states]] = np.rint(scene.heat.shades * 255)
    content = {
        "height": plane.height,
        "width": plane.width,
        "axes": plane.axes,
        "lows": plane.lows,
        "block": plane.block,
        "wall": plane.wall_name,
        "marks_starts": plane.marks_starts,
        "variables": [{"name": each.name, "boolean": each.boolean} for each in mdp.variables],
        "colours": {"ink": INK, "wall": WALL, "hole": HOLE, "alert": ALERT, "shades": SHADES},
        "ground": plane.ground.tolist(),
        "shades": shades.tolist(),
        "starts": plane.starts.tolist(),
        "goals": plane.goals.tolist(),
        "readout": _readout(plane, scene.readout),
        "overlays": [
            {
                "name": overlay.name,
                "colour": overlay.colour,
                "name_tile": overlay.name_tile,
                "layers": [_layer(layer) for layer in overlay.layers],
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


def _layer(layer: Layer) -> dict[str, Any]:
    return {
        "kind": layer.kind,
        "colour": layer.colour,
        "tiles": layer.tiles.tolist(),
        "amounts": None if layer.amounts is None else layer.amounts.round(2).tolist(),
    }


def _readout(plane: Plane, readout: Readout | None) -> dict[str, Any] | None:
    if readout is None:
        return None
    return {
        "title": readout.title,
        "tiles": plane.tiles[readout.states].tolist(),
        "valuations": plane.model.valuations[readout.states].T.tolist()
        if plane.is_shared
        else None,
        "columns": list(readout.columns.items()),
    }

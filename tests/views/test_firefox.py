"""A report in Firefox, driven through its own WebDriver BiDi."""

import asyncio
import itertools
import json
import re
import shutil
import subprocess
from contextlib import asynccontextmanager

import pytest

import verixrl
from tests.views.test_map import chase

FIREFOX = shutil.which("firefox-esr") or shutil.which("firefox")
_OFFLINE = {
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "network.trr.mode": 5,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "app.normandy.enabled": False,
}
"""Left to itself, Firefox asks Mozilla's servers for settings."""
pytestmark = pytest.mark.skipif(FIREFOX is None, reason="Firefox is not on PATH")


class Tab:
    def __init__(self, socket):
        self.socket, self.numbers, self.faults, self.context = socket, itertools.count(), [], None

    async def send(self, method, **params):
        number = next(self.numbers)
        await self.socket.write_message(
            json.dumps({"id": number, "method": method, "params": params})
        )
        while (reply := json.loads(await self.socket.read_message())).get("id") != number:
            self.faults.append(reply["params"]["text"])
        assert reply["type"] == "success", reply
        return reply["result"]

    async def value(self, expression):
        text = f"(async () => JSON.stringify(await ({expression}) ?? null))()"
        reply = await self.send(
            "script.evaluate", expression=text, target={"context": self.context}, awaitPromise=True
        )
        return json.loads(reply["result"]["value"])

    async def until(self, condition):
        while not await self.value(condition):
            assert not self.faults
            await asyncio.sleep(0.05)

    async def open(self, path, width):
        await self.send(
            "browsingContext.setViewport",
            context=self.context,
            viewport={"width": width, "height": 800},
        )
        await self.send(
            "browsingContext.navigate", context=self.context, url=path.as_uri(), wait="complete"
        )
        await self.until("'ready' in document.body.dataset")

    async def act(self, selector, device, *actions, x=8, y=8):
        """At this offset in an element."""
        element = f"document.querySelector({selector!r})"
        box = await self.value(
            f"{element}.scrollIntoView({{block: 'center'}}) || {element}.getBoundingClientRect()"
        )
        place = {"x": round(box["x"] + x), "y": round(box["y"] + y)}
        source = {"type": device, "id": device, "actions": [each | place for each in actions]}
        await self.send("input.performActions", context=self.context, actions=[source])

    async def click(self, selector, **offset):
        steps = ({"type": f"pointer{each}", "button": 0} for each in ("Move", "Down", "Up"))
        await self.act(selector, "pointer", *steps, **offset)


@asynccontextmanager
async def firefox(profile, dark):
    connect = pytest.importorskip("tornado.websocket").websocket_connect
    preferences = {"layout.css.prefers-color-scheme.content-override": int(not dark), **_OFFLINE}
    lines = (
        f"user_pref({json.dumps(name)}, {json.dumps(value)});\n"
        for name, value in preferences.items()
    )
    (profile / "user.js").write_text("".join(lines))
    command = [
        FIREFOX,
        "--headless",
        "--no-remote",
        "--profile",
        profile,
        "--remote-debugging-port=0",
    ]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            address = next(filter(None, (re.search(r"ws://\S+", line) for line in process.stderr)))
            tab = Tab(await connect(f"{address[0]}/session"))
            await tab.send("session.new", capabilities={})
            tab.context = (await tab.send("browsingContext.create", type="tab"))["context"]
            await tab.send("session.subscribe", events=["log.entryAdded"], contexts=[tab.context])
            yield tab
            tab.socket.close()
            assert tab.faults == []
        finally:
            process.terminate()


def test_the_map_works_in_the_dark_at_both_widths(tmp_path):
    path, numbers = tmp_path / "chase.html", "document.getElementById('readout').innerText"
    verixrl.check(chase(), 'P<=0.01 [F "caught"]', policy=lambda _state: "east").report(path)

    async def read():
        async with firefox(tmp_path, dark=True) as tab:
            for width in (1200, 360):
                await tab.open(path, width)
                assert await tab.value("document.documentElement.scrollWidth <= innerWidth")
                assert (
                    await tab.value("getComputedStyle(document.body).color") == "rgb(238, 240, 244)"
                )
                await tab.click("#violation tbody tr:last-child")
                assert re.search(r"row 0, col 2.*here\s+1\s", await tab.value(numbers), re.DOTALL)
                await tab.click("#map", x=60, y=50)
                assert re.search(r"Unpin\s+row 0, col 0", await tab.value(numbers))
            picture = "document.getElementById('map').toDataURL()"
            whole = await tab.value(picture)
            await tab.act(
                "#map", "wheel", {"type": "scroll", "deltaX": 0, "deltaY": -200}, x=99, y=99
            )
            await tab.until(f"{picture} !== {whole!r}")

    asyncio.run(asyncio.wait_for(read(), 120))

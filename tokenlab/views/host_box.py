"""The box for Ollama's address, and what to tell a widget's reader when Ollama fails."""

from typing import Any

import ipywidgets
from traitlets import validate

from tokenlab.chat.ollama_server import Address

OLLAMA_ADVICE = {
    "host": "In the Host box, type an address such as 127.0.0.1:11434, or leave it empty to use "
    "your own computer. To run Ollama there, install it from ollama.com and start it with "
    "`ollama serve`.",
    "timeout": "A large model is slow to load, so try again.",
}


class HostBox(ipywidgets.Text):
    """A notebook saves a box's value. So that has stars, and only `address` has the password."""

    _typed = Address.of("")

    def __init__(self, address: str = "") -> None:
        # It reports only finished text: in half an address, we cannot tell which part is secret.
        super().__init__(
            description="Host",
            placeholder="Ollama's usual address",
            continuous_update=False,
            layout={"width": "17em"},
        )
        self.value = address

    @property
    def address(self) -> str:
        return "".join(self._typed).strip()

    @validate("value")  # this runs before the value changes, so no observer sees a secret
    def _hide_secrets(self, proposal: Any) -> str:
        typed = Address.of(proposal.value)
        hidden = typed.hidden()
        if typed.login == "***@":  # the stars still stand for what was typed before
            typed = typed._replace(login=self._typed.login)
        self._typed = typed
        return "".join(hidden)

    def set_state(self, sync_data: dict[str, Any]) -> None:
        """The browser needs the stars too, even if a new password has left them as they were."""
        super().set_state(sync_data)
        self.send_state("value")

import pytest

from tests.chat.ollama_server import MODEL, ollama_host  # noqa: F401
from tests.support import real
from tokenlab.chat.ollama import Ollama
from tokenlab.chat.tools import declare
from tokenlab.errors import Unavailable
from tokenlab.sources.ollama_files import ollama_layers

pytestmark = pytest.mark.slow
BRIEF = {"num_predict": 8}


@pytest.fixture(scope="module")
def client(ollama_host):  # noqa: F811
    return Ollama(ollama_host, timeout=300)


def test_two_turns_through_context_decoded_with_the_models_own_vocabulary(client):
    heard = []
    first = client.generate(MODEL, "My cat is 咪咪 🐱.", "Be brief.", options=BRIEF)
    second = client.generate(
        MODEL, "Who is my cat?", context=first.context, options=BRIEF, on_event=heard.append
    )
    assert first.text and "".join(event.value for event in heard) == second.text
    assert second.context[: len(first.context)] == first.context
    assert second.prompt_tokens > len(first.context) and 0 < second.reply_tokens <= 8
    assert 0 < second.seconds["reply"] < second.seconds["total"]

    tok = client.vocabulary(MODEL)
    assert tok.decode(second.context) == (
        "<|im_start|>system\nBe brief.<|im_end|>\n"
        f"<|im_start|>user\nMy cat is 咪咪 🐱.<|im_end|>\n<|im_start|>assistant\n{first.text}"
        f"<|im_start|>user\nWho is my cat?<|im_end|>\n<|im_start|>assistant\n{second.text}"
    )
    assert tok.decode(second.context) == real("smollm2").decode(second.context)
    special = {tok.token(i).text for i in second.context if tok.token(i).special}
    assert special == {"<|im_start|>", "<|im_end|>"}


def test_declarations_calls_and_results_reach_the_prompt(client):
    def weather(city: str, days: list[int] | None = None):
        """The forecast."""

    def size(messages, tools=None):
        return client.chat(MODEL, messages, tools, options={"num_predict": 1}).prompt_tokens

    function = {"name": "weather", "arguments": {"city": "北京"}}
    silent = {"role": "assistant", "content": ""}
    asks = silent | {"tool_calls": [{"id": "call_1", "function": function}]}
    question = {"role": "user", "content": "Weather?"}
    result = {"role": "tool", "tool_call_id": "call_1", "content": "Sunny"}
    plain, with_call = size([question, silent, result]), size([question, asks, result])
    assert plain < with_call < size([question, asks, result], [declare(weather)])


def test_the_models_and_one_that_is_missing(client):
    assert client.models() == [f"{MODEL}:latest"]
    for ask in (client.vocabulary, lambda model: client.generate(model, "Hi")):
        with pytest.raises(Unavailable, match="`ollama pull nope`"):
            ask("nope")


def test_the_files_that_it_wrote_are_found(client, tmp_path_factory, monkeypatch):
    manifests = max(tmp_path_factory.getbasetemp().glob("ollama*[0-9]/models/manifests"))
    monkeypatch.setenv("OLLAMA_MODELS", str(manifests.parent))
    ((_, blob),) = ollama_layers(MODEL)
    with blob.open("rb") as file:
        assert file.read(4) == b"GGUF"

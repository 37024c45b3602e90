import pytest

from graders.models.embedded import EmbeddedModel


class ScriptedEngine:
    """Stands in for the model. `lean(prompt)` names the option that it all but insists on, or None."""

    def __init__(self, lean):
        self.lean, self.prompts = lean, []

    def logits(self, prompt, options):
        self.prompts.append(prompt)
        return [20.0 * (option == self.lean(prompt)) for option in options]

    def write(self, prompt, most_tokens):
        self.prompts.append(prompt)
        return "What is the code word?"

    def tokens(self, text):
        return text.split()

    def can_read(self, text):
        return True


@pytest.fixture
def scripted():
    def model_with(lean=lambda prompt: None):
        model, engine = EmbeddedModel("local"), ScriptedEngine(lean)
        model.load = lambda: engine
        return model, engine.prompts

    return model_with


@pytest.fixture(scope="session")
def small():
    return EmbeddedModel("local/google/flan-t5-small")

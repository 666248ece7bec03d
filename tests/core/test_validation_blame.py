"""`validate` blames a file only for a value that the file holds."""

import os

import pytest
from pydantic import BaseModel, Field, model_validator

import confmerge

from support import write


class Database(BaseModel):
    host: str
    port: int = 1


def refusal(tmp_path, text, model):
    with pytest.raises(confmerge.ConfigError) as caught:
        confmerge.load(write(tmp_path, {"config.toml": text})).validate(model)
    return str(caught.value).removeprefix(f"{tmp_path}/")


def test_a_bad_default_is_not_blamed_on_a_file(tmp_path):
    class Model(BaseModel):
        port: int = Field("eighty", validate_default=True)

    assert refusal(tmp_path, "a = 1", Model).startswith("<not from the config>: port: Input should be")


def test_a_model_that_reads_variables_and_takes_any_letter_case(tmp_path, monkeypatch):
    class Model(BaseModel):
        port: int

        @model_validator(mode="before")
        @classmethod
        def gather(cls, values):
            return {"port": os.environ["APP_PORT"]} | {key.lower(): value for key, value in values.items()}

    monkeypatch.setenv("APP_PORT", "eighty")
    assert refusal(tmp_path, "a = 1", Model).startswith("$APP_PORT: port: Input")
    assert refusal(tmp_path, 'a = 1\nPORT = "x"', Model).startswith("config.toml:2:1: PORT: Input")


@pytest.mark.parametrize(
    ("text", "variables", "start"),
    [
        ("a = 1", {"APP_PORT": "eighty"}, "$APP_PORT: port: Input"),
        ('db.host = "h"', {"APP_DB__PORT": "eighty"}, "$APP_DB__PORT: db.port: Input"),
        ("a = 1", {"APP_DB__PORT": "80"}, "<not from the config>: db.host: Field required"),
        ("a = 1", {"APP_DB": "{"}, "<not from the config>: the config: "),
        ('a = 1\nport = "eighty"', {"APP_PORT": "eighty"}, "config.toml:2:1: port: Input"),
    ],
)
def test_a_bad_variable_is_not_blamed_on_a_file(tmp_path, monkeypatch, text, variables, start):
    settings = pytest.importorskip("pydantic_settings")

    class Settings(settings.BaseSettings, env_prefix="APP_", env_nested_delimiter="__", extra="ignore"):
        port: int = 1
        db: Database = Database(host="h")

    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    assert refusal(tmp_path, text, Settings).startswith(start)

"""Which settings are credentials, and the mode of a drop-in that holds one."""

import json
import stat

import pytest

import confmerge
from confmerge import Folders, System

PEM = "-----BEGIN RSA PRIVATE KEY-----\nMIIhunter2\n-----END RSA PRIVATE KEY-----\n"
ORDINARY = [
    {"max_tokens": 128000},
    {"maxTokens": "4096"},
    {"max_token": 100},
    {"tokens_per_minute": 90000},
    {"token_bucket": 100000},
    {"cost_per_token": 0.002},
    {"token_ttl": "1h"},
    {"token_refresh": "1h30m"},
    {"token_url": "https://login.test/oauth/token"},
    {"token_algorithm": "HS256"},
    {"token_header": "X-Auth-Token"},
    {"eos_token": "</s>"},
    {"tokens": {"input": 2000}},
    {"use_token": True},
    {"use_token": "no"},
    {"password_min_length": 12},
    {"password_hash_iterations": 600000},
    {"password_policy": "strict"},
    {"password_env": "DB_PASSWORD"},
    {"password": "/run/secrets/db"},
    {"secret_name": "db-login"},
    {"secret_rotation_days": 90},
    {"secretary": "Ann"},
    {"private_key": "/etc/ssl/private/site"},
    {"client_key": "certs/client.pem"},
    {"credentials": "~/.aws/credentials"},
    {"public_key": "ssh-ed25519 AAAA"},
    {"sort_key": "name"},
    {"imagePullSecrets": [{"name": "hub"}]},
    {"authorization": {"mode": "Webhook"}},
    {"auth": {"timeout": 30, "method": "oidc", "issuer": "https://login.test", "token_ttl": "1 day"}},
    {"args": ["--max-tokens", "100", "--authorization-mode=Webhook", "--tls-key", "/etc/tls/key"]},
    {"env": ["MAX_TOKENS=100", {"name": "MAX_TOKENS", "value": "100"}]},
]
SECRET = [
    {"password": 271828},
    {"password": "271828"},
    {"password_prod": 271828},
    {"max_password": 271828},
    {"pin": 271828},
    {"token": 271828},
    {"api_key2": 271828},
    {"password": "hunter2.key"},
    {"password": "/hunter2"},
    {"PassWord": "hunter2"},
    {"dbPass": "hunter2"},
    {"password_hash": "hunter2"},
    {"password": {"value": "hunter2"}},
    {"max_tokens": "hunter2"},
    {"tokens": ["hunter2"]},
    {"api_keys": {"alice": "hunter2"}},
    {"secret_id": "hunter2"},
    {"secret_key_base": "hunter2"},
    {"secret_access_key": "/K7MDENG/hunter2"},
    {"secret_url": "https://hooks.test/hunter2"},
    {"token_url": "https://me:hunter2@login.test"},
    {"token_url": "https://login.test?hunter2"},
    {"url": "https://me:my hunter2@login.test"},
    {"authorization_header": "Basic hunter2"},
    {"signing_key": "hunter2"},
    {"encryptionKey": "hunter2"},
    {"key": PEM},
    {"auth": {"pasword": 271828}},
    {"auth": {"method": "hunter2"}},
    {"secrets": {"webhook_url": "https://hooks.test/hunter2"}},
    {"kind": "Secret", "stringData": {"site": "hunter2"}},
    {"variable": {"name": "API_TOKEN", "value": "hunter2"}},
    {"args": ["--password", "271828"]},
    {"env": ["PASSWORD=271828"]},
    {"env": ["PASSWORD=no hunter2"]},
    {"mirrors": {"https://me:hunter2@m.test": {"on": True}}},
]
APP = System("app", Folders("/d", pattern=["*.toml", "*.yaml"]))


def mode_after(root, name, settings):
    APP.install(name, settings, root=root)
    return stat.S_IMODE((root / "d" / name).stat().st_mode)


def texts_of(root):
    config = APP.load(root=root)
    changes = confmerge.diff(confmerge.merge({}), config)
    explanations = [config.explain([name]) for name in config]
    objects = [config, *changes, *explanations, *config.assignments]
    dicts = [one.to_dict() for one in (*changes, *explanations)]
    return "\n".join([*map(repr, objects), *map(str, objects), json.dumps(dicts)])


@pytest.mark.sample(6)
@pytest.mark.parametrize("name", ["50.toml", pytest.param("50.yaml", marks=pytest.mark.slow)])
@pytest.mark.parametrize("settings", ORDINARY, ids=json.dumps)
def test_an_ordinary_setting_is_readable_and_shown(tmp_path, name, settings):
    assert mode_after(tmp_path, name, settings) == 0o644
    assert "<hidden>" not in texts_of(tmp_path)


@pytest.mark.sample(7)
@pytest.mark.parametrize("name", ["50.toml", pytest.param("50.yaml", marks=pytest.mark.slow)])
@pytest.mark.parametrize("settings", SECRET, ids=json.dumps)
def test_a_credential_is_private_and_hidden(tmp_path, name, settings):
    assert mode_after(tmp_path, name, settings) == 0o600
    texts = texts_of(tmp_path)
    assert "hunter2" not in texts
    assert "271828" not in texts


def test_a_number_in_a_key_file_is_a_number(tmp_path):
    system = System("app", Folders("/d", format="keyfile"))
    system.install("50", {"model": {"max_tokens": 100}}, root=tmp_path)
    assert stat.S_IMODE((tmp_path / "d/50.conf").stat().st_mode) == 0o644


@pytest.mark.parametrize(
    ("first", "chosen", "second", "expected"),
    [
        ({"max_tokens": 1}, 0o644, {"max_tokens": 1, "password": "b"}, 0o600),
        ({"password": "a"}, 0o640, {"password": "b"}, 0o640),
        ({"password": "a"}, 0o644, {"password": "b"}, 0o644),
        ({"password": "a"}, 0o644, {"password": "a", "token": "b"}, 0o640),
        ("# password = changeme\nport = 1\n", 0o644, {"password": "b"}, 0o600),
        ({"port": 1}, 0o600, {"port": 2}, 0o600),
    ],
)
def test_a_chosen_mode_stays_until_a_new_credential_comes(tmp_path, first, chosen, second, expected):
    if isinstance(first, str):
        (tmp_path / "fragment.toml").write_text(first)
        first = tmp_path / "fragment.toml"
    mode_after(tmp_path, "50.toml", first)
    (tmp_path / "d/50.toml").chmod(chosen)
    assert mode_after(tmp_path, "50.toml", second) == expected

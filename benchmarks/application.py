"""An application's whole start, written with confmerge and with its peers. All four print the same line."""

from pathlib import Path

import workloads

MAIN = """\
workers = 4
log_level = "info"
tags = ["web", "public"]

[db]
host = "db.example"
port = 5432
pool = 10

[cache]
url = "redis://localhost"
seconds = 300
"""
FILES = {
    "config.toml": MAIN,
    "conf.d/10-vendor.toml": "workers = 8\n\n[cache]\nseconds = 60\n",
    "conf.d/20-site.toml": '[db]\nhost = "pooler.example"\nport = 6432\n',
    "conf.d/30-tuning.toml": "[db]\npool = 40\n",
    "conf.d/40-logging.toml": 'log_level = "warning"\n',
}
VARIABLES = {"MYAPP_WORKERS": "16", "MYAPP_DB__PORT": "7000", "MYAPP_DEBUG": "true"}
PRINTED = "16 True warning ['web', 'public'] pooler.example 7000 40 60\n"

# The three classes, for a dataclass or for pydantic.
MODEL = """
{decorator}
class Database{base}:
    host: str
    port: int
    pool: int = 5

{decorator}
class Cache{base}:
    url: str
    seconds: int = 0

{decorator}
class Settings{top}:
    db: Database
    cache: Cache
    tags: list[str]
    workers: int = 1
    log_level: str = "info"
    debug: bool = False
"""
DATACLASSES = "from dataclasses import dataclass\n" + MODEL.format(decorator="@dataclass", base="", top="")
WITH_CONFMERGE = """
import confmerge

layers = confmerge.File("config.toml"), confmerge.Folders("conf.d"), confmerge.Environment("MYAPP_")
settings = confmerge.System("myapp", *layers, model=Settings).settings()
"""
WITH_DYNACONF = """
from dynaconf import Dynaconf

found = Dynaconf(envvar_prefix="MYAPP", settings_files=["config.toml", "conf.d/*.toml"], merge_enabled=True)
db = Database(found.db.host, found.db.port, found.db.pool)
cache = Cache(found.cache.url, found.cache.seconds)
settings = Settings(db, cache, list(found.tags), found.workers, found.log_level, found.debug)
"""
# The first part continues the class `Settings`.
WITH_PYDANTIC_SETTINGS = """
    model_config = SettingsConfigDict(env_prefix="MYAPP_", env_nested_delimiter="__")

    @classmethod
    def settings_customise_sources(cls, settings_cls, env_settings, **others):
        files = ["config.toml", *sorted(glob("conf.d/*.toml"))]
        return env_settings, TomlConfigSettingsSource(settings_cls, files, deep_merge=True)

settings = Settings()
"""
PRINT = """
print(settings.workers, settings.debug, settings.log_level, settings.tags, end=" ")
print(settings.db.host, settings.db.port, settings.db.pool, settings.cache.seconds)
"""
PROGRAMS = {
    "with_dataclass.py": DATACLASSES + WITH_CONFMERGE,
    "with_dynaconf.py": DATACLASSES + WITH_DYNACONF,
    "with_pydantic.py": "from pydantic import BaseModel\n"
    + MODEL.format(decorator="", base="(BaseModel)", top="(BaseModel)")
    + WITH_CONFMERGE,
    "with_pydantic_settings.py": "from glob import glob\n"
    "from pydantic import BaseModel\n"
    "from pydantic_settings import BaseSettings, SettingsConfigDict, TomlConfigSettingsSource\n"
    + MODEL.format(decorator="", base="(BaseModel)", top="(BaseSettings)")
    + WITH_PYDANTIC_SETTINGS,
}


def write_application(folder: Path) -> Path:
    return workloads.write_files(folder, FILES | {name: text + PRINT for name, text in PROGRAMS.items()})

"""Lists the servers, their bugs, and the fixes that do not count."""

from ..table import print_rows
from .catalog import CATALOG
from .fixes import LEFT_OUT

servers, bugs = {}, {}
for package in CATALOG:
    servers[package.name] = {
        "Source package": f"{package.recipe.package} {package.version}",
        "Bugs": str(len(package.bugs)),
        "Need no more configuration": str(sum(not bug.needs for bug in package.bugs)),
    }
    for bug in package.bugs:
        bugs[f"{package.name} {bug.name}"] = {"Kind": bug.kind, "Needs": bug.needs or ""}

print_rows("Servers", servers)
print_rows("Bugs", bugs)
print_rows("Left out", {f"{server} {names}": {"Why": why} for server, names, why in LEFT_OUT})

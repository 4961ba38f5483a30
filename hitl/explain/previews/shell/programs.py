"""The effect that a program can have, and the further programs that it starts."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile

from hitl.explain.explanation import Effect


@dataclass(frozen=True)
class Word:
    """One word of a command, without its quotation marks."""

    text: str
    variable: bool = False  # whether the shell fills in a part of it
    computed: bool = False  # whether the command itself makes that part, so it could be an option
    pattern: bool = False  # whether it stands for the files that match it


@dataclass(frozen=True)
class Use:
    """One start of a program. `fed` says that it gets a file or another program's output."""

    program: str
    effect: Effect
    words: Sequence[Word] = ()
    fed: bool = False

    @property
    def operands(self) -> list[str]:
        return [word.text for word in self.words if not word.text.startswith("-")]

    def has(self, options: str) -> bool:
        """Return whether one of the options may be given, also bundled or abbreviated."""
        given = [word.text.partition("=")[0] for word in self.words if word.text != "--"]
        return any(
            option.startswith(text) or text.startswith(option)
            if text.startswith("--")
            else len(option) == 2 and option[1] in text
            for text in given
            if text.startswith("-")
            for option in options.split()
        )


# A subcommand follows its program after a colon.
_NAMES: dict[Effect, str] = {
    "reads": """
        cat tac nl zcat strings head tail cut jq rev od hexdump fold fmt column paste join tr wc
        grep egrep fgrep zgrep diff cmp comm ls du df stat readlink realpath basename dirname md5sum
        sha1sum sha256sum cksum which whereis locate pwd whoami who w id groups uname uptime free ps
        pstree pgrep nproc printenv netstat echo printf yes seq cal sleep cd true false sort uniq
        base64 tree file date hostname rg sed awk find dig host nslookup ping
        git:status git:log git:diff git:show git:blame git:ls-files git:rev-parse docker:ps
        docker:images docker:logs kubectl:get kubectl:describe kubectl:logs systemctl:status
        pip:list pip:show pip:freeze npm:list
    """,
    "changes": """
        cp mv rename ln mkdir mktemp touch chmod chown chgrp tee split patch dd kill pkill killall
        reboot shutdown useradd usermod passwd tar zip unzip gzip gunzip bzip2 bunzip2 xz rsync scp
        git:add git:commit git:merge git:pull git:fetch git:clone git:init git:mv git:switch
        git:checkout git:restore git:reset git:rebase docker:start docker:stop docker:restart
        kubectl:apply kubectl:scale systemctl:start systemctl:stop systemctl:restart pip:install
        npm:install apt:install apt-get:install brew:install
    """,
    "sends": "curl wget mail mailx sendmail nc ncat netcat telnet git:push",
    "deletes": """
        rm unlink rmdir shred wipefs mkfs mkfs.ext4 truncate userdel dropdb git:rm git:clean
        docker:rmi kubectl:delete terraform:destroy pip:uninstall npm:uninstall
        apt:remove apt:purge apt-get:remove apt-get:purge
    """,
}
_EFFECTS = {name: effect for effect, names in _NAMES.items() for name in names.split()}
# The options that give a program another effect. The first that is given counts.
_OPTIONS: dict[str, dict[str, Effect]] = {
    "sort": {"--compress-program": "unknown", "-o --output": "changes"},
    "base64": {"-o --output": "changes"},
    "tree": {"-o -R": "changes"},
    "file": {"-C --compile": "changes"},
    "date": {"--set": "changes", "-s": "unknown"},
    "hostname": {"-F -b --file --boot": "changes"},
    "printf": {"-v": "unknown"},
    "rg": {"--pre --hostname-bin": "unknown"},
    "sed": {"-i -I --in-place": "changes"},
    "tar": {"--remove-files --delete": "deletes", "-I -F --to-command --use --check": "unknown"},
    "zip": {"-m -d --move --delete": "deletes"},
    "nc": {"-e -c": "unknown"},
    "rsync": {"-n": "unknown", "--del --remove-source-files": "deletes"},
    "crontab": {"-r": "deletes"},
    "git:clean": {"-n": "unknown"},
    "git:rm": {"-n": "unknown"},
    "git:reset": {"--hard": "deletes"},
    "git:branch": {"-d -D --delete": "deletes"},
    "git:push": {"-n": "unknown", "-f -d --force --delete --mirror --prune": "deletes"},
}
# With these, a subcommand that reads may start another program or write a file.
_STARTS_MORE = "--output --ext-diff --python --log --profile --kubeconfig --cache-dir"
# With more operands than this, a program writes the last as a file, or changes a setting.
_MOST_OPERANDS = {"uniq": 1, "hostname": 0}
# The scripts that surely write nothing and start nothing.
_READING_SCRIPTS = {
    "sed": re.compile(r"[\d,$]*[pdq]|/[^/\\\[]*/[pd]|s/[^/\\\[]*/[^/\\]*/[gpI]*"),
    "awk": re.compile(r"(?!.*(system|getline))[^|>@]*", re.DOTALL),
}
# These start the command that follows their options, of which those listed take a value.
_WRAPPERS = {
    "sudo": "-u -g",
    "env": "-u",
    "nice": "-n",
    "timeout": "-s -k",
    "xargs": "-d -E -I -L -n -P -s",
    **dict.fromkeys(["nohup", "time", "command", "exec"], ""),
}
_PLAIN_FLAGS = ("-0", "-r", "-t", "-i", "-E", "--null", "--no-run-if-empty")
SHELLS = ("sh", "bash", "zsh", "dash", "ksh", "su")
# These have too many subcommands to list, or start programs elsewhere. Only a deletion is sought.
_TOOLKITS = ("aws", "az", "gcloud", "gsutil", "gh", "helm", "docker", "kubectl", "parallel")
_DELETING = {"delete", "destroy", "prune", "rb", "terminate", "uninstall"}
_FIND_RUNS = ("-exec", "-execdir", "-ok", "-okdir")

ReadScript = Callable[[str], Iterator[Use]]


def uses(words: Sequence[Word], fed: bool, read: ReadScript) -> Iterator[Use]:
    """Yield a command's program, or those that it starts. `read` does so for a script in it."""
    name, rest = re.sub(r"^(/usr)?/s?bin/", "", words[0].text), words[1:]
    use = Use(name, "unknown", rest, fed or any(word.computed for word in rest))
    if name in _WRAPPERS:
        yield from _wrapped(use, read)
    elif name in SHELLS and use.has("-c") and use.operands:
        yield from read(use.operands[-1 if name == "su" else 0])
        if len(rest) > 2 or rest[-1].variable:
            yield use
    elif name in ("eval", "ssh"):
        yield use
        yield from read(" ".join(word.text for word in rest[name == "ssh" :]))
    elif name in _TOOLKITS and (inner := [w for w in rest if w.text in ("rm", *SHELLS)]):
        yield use
        yield from uses(rest[rest.index(inner[0]) :], fed, read)
    elif name == "find":
        yield from _find(use, read)
    else:
        if rest and (both := f"{name}:{rest[0].text}") in _EFFECTS.keys() | _OPTIONS.keys():
            use = replace(use, program=both, words=rest[1:])
        yield replace(use, effect=_effect(use))


def _effect(use: Use) -> Effect:
    name, texts = use.program, [word.text for word in use.words]
    if any(text.startswith(("--dry-run", "--help", "--version")) for text in texts):
        return "unknown"
    for options, given in _OPTIONS.get(name, {}).items():
        if use.has(options):
            return given
    if name in ("curl", "wget") and any(text.upper().endswith("DELETE") for text in texts):
        return "deletes" if use.has("-X --request --method") else "sends"
    if name in _TOOLKITS and _DELETING & {text.partition("-")[0] for text in use.operands[:4]}:
        return "deletes"
    if name == "git:push" and any(text.startswith((":", "+")) for text in texts):
        return "deletes"
    if name in ("rsync", "scp") and ":" in "".join(use.operands[-1:]):
        return "sends"
    if (effect := _EFFECTS.get(name, "unknown")) != "reads":
        return effect
    steerable = name in (*_OPTIONS, *_MOST_OPERANDS, "awk", "dig", "host", "nslookup", "ping")
    doubts = [
        (steerable or ":" in name) and any(word.computed for word in use.words),
        ":" in name and use.has(_STARTS_MORE),
        len(use.operands) + texts.count("-") > _MOST_OPERANDS.get(name, len(texts)),
        name in _MOST_OPERANDS and any(word.pattern for word in use.words),
        name == "date" and any(text.isdigit() for text in use.operands),
        name in _READING_SCRIPTS and not _has_reading_script(use),
    ]
    return "unknown" if any(doubts) else "reads"


def _has_reading_script(use: Use) -> bool:
    words = [w for w in use.words if w.text not in ("-n", "-r") and not w.text.startswith("-F")]
    if not words or words[0].variable or any(word.text.startswith("-") for word in words):
        return False
    # After a lone -F, the first word is the separator.
    scripts = words[: 2 if Word("-F") in use.words else 1]
    return all(_READING_SCRIPTS[use.program].fullmatch(word.text) for word in scripts)


def _wrapped(use: Use, read: ReadScript) -> Iterator[Use]:
    rest, valued = list(use.words), _WRAPPERS[use.program].split()
    while rest and (rest[0].text.startswith("-") or "=" in rest[0].text):
        option = rest.pop(0).text
        if option in valued:
            del rest[:1]
        elif option[:2] not in valued and option not in _PLAIN_FLAGS:
            yield use
    del rest[: use.program == "timeout"]
    if not rest or (use.program == "command" and use.has("-v -V")):
        yield use
    elif use.program == "xargs":
        yield from uses([*rest, Word("{}", variable=True, computed=True)], use.fed, read)
    else:
        yield from uses(rest, use.fed, read)


def _find(use: Use, read: ReadScript) -> Iterator[Use]:
    rest, before = iter(use.words), ""
    yield replace(use, effect="reads")
    for word in rest:
        if word.text in _FIND_RUNS:
            command = list(takewhile(lambda each: each.text not in (";", "+"), rest))
            filled = [replace(w, variable=True) if "{}" in w.text else w for w in command]
            yield from uses(filled, True, read) if filled else [use]
        elif before in ("-name", "-iname", "-path") and not word.computed:
            before = ""
            continue
        elif word.text == "-delete":
            yield replace(use, effect="deletes")
        elif word.computed or re.search("-(delete|exec|ok|fprint|fls)", word.text):
            yield use
        before = word.text

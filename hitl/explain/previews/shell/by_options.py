"""The programs whose effect depends on their options, their script or their subcommand."""

import re
from collections.abc import Callable

from hitl.explain.explanation import Effect
from hitl.explain.previews.shell.arguments import Arguments, StepList, Word, file_name, named
from hitl.explain.previews.steps import quoted
from hitl.i18n import N_, _

# Inside square brackets, a pattern's delimiter is an ordinary character.
_BRACKETS = r"\[\^?+\]?+(?:\[:\w+:\]|[^\]\n])*+\]"
_ADDRESS = rf"(?:\d+(?:~\d+)?|\$|[+~]\d+|/(?:\\.|{_BRACKETS}|[^\\/\n])*+/[IM]*)"
_SED_COMMAND = re.compile(
    rf"""[\s;]*+ (?:{_ADDRESS} (?:\s*,\s*{_ADDRESS})?)? [\s!]*
    (?: s(?P<s>[^\\\n]) (?:\\.|{_BRACKETS}|(?!(?P=s))[^\\])*+ (?P=s)
        (?:\\.|(?!(?P=s))[^\\])*+ (?P=s) [gpiImM\d]* (?P<flag>w[^\n]*)?
      | y(?P<y>[^\\\n]) (?:(?:\\.|(?!(?P=y))[^\\])*(?P=y)){{2}}
      | (?P<write>[wW][^\n]*)
      | [aic](?:\\.|[^\\\n])* | [rR\#][^\n]*
      | [:btT][ ]*\w* | [qQl][ ]*\d* | [{{}}=dDgGhHnNpPxzF]
    ) [\s;]*""",
    re.VERBOSE | re.DOTALL,
)
# A string, or a regular expression in a place where a slash cannot be a division.
_AWK_LITERAL = re.compile(r'"(?:\\.|[^"\\\n])*"|(?:^|(?<=[(,~!{};&|\n]))\s*/(?:\\.|[^/\\\n])+/')


def sed_effect(script: str) -> Effect:
    """Return "changes" if the script writes a file, and "unknown" if it may run a command."""
    effect: Effect = "reads"
    position = 0
    while position < len(script):
        found = _SED_COMMAND.match(script, position)
        if not found:
            return "unknown"
        if found["flag"] or found["write"]:
            effect = "changes"
        position = found.end()
    return effect


def awk_effect(script: str) -> Effect:
    """Return "changes" if the script writes a file, and "unknown" if it may run a command."""
    code = _AWK_LITERAL.sub(" ", script).replace("||", "&&")
    if re.search(r'\bsystem\b|[|@"]', code) or "/inet" in script:
        return "unknown"
    code = re.sub(r"([,\\&?:])\s*(#.*)?\n", r"\1", code)
    count = 1
    while count:  # Inside brackets, ">" compares.
        code, count = re.subn(r"\([^(){};#]*\)", " ", code)
    return "changes" if re.search(r"\bprintf?\b[^;}\n]*>", code) else "reads"


_PACKAGES: dict[str, tuple[Effect, str]] = {
    "list show search info freeze ls": ("reads", N_("Looks up software packages.")),
    "install add i ci update upgrade": ("changes", N_("Installs or updates software.")),
    "uninstall remove purge autoremove": ("deletes", N_("Removes software.")),
}
_SUBCOMMANDS: dict[str, dict[str, tuple[Effect, str]]] = {
    "git": {
        "status log diff show blame ls-files ls-tree rev-parse rev-list describe shortlog grep": (
            "reads",
            N_("Looks at the project's files and history."),
        ),
        "add commit merge pull fetch clone init mv cherry-pick revert apply switch": (
            "changes",
            N_("Changes the project's files or history."),
        ),
        "checkout restore reset rebase stash branch tag": (
            "changes",
            N_("Changes the project's files or history, and may discard unsaved work."),
        ),
        "rm clean": ("deletes", N_("Deletes files or work from the project.")),
        "push": ("sends", N_("Sends the project's changes to a server.")),
    },
    "docker kubectl": {
        "ps ls images logs inspect get describe version": (
            "reads",
            N_("Looks at running services."),
        ),
        "start stop restart kill apply scale": (
            "changes",
            N_("Starts, stops or changes services."),
        ),
        "rm rmi delete prune": ("deletes", N_("Deletes services or their data.")),
    },
    "systemctl": {
        "status is-active list-units": ("reads", N_("Looks at running services.")),
        "start stop restart reload enable disable mask unmask": (
            "changes",
            N_("Starts, stops or changes services."),
        ),
    },
    "pip pip3 npm apt apt-get yum dnf brew": _PACKAGES,
}
# With these, a subcommand may start another program or write a file.
_STARTS_PROGRAM = """
    --output --ext-diff --open-files-in-pager -O --exec --python --log --log-file --report
    --profile-output --kubeconfig --cache-dir --logs-dir
"""
# The harmless options that may stand before a subcommand, each with the words that it takes up.
_BEFORE_SUBCOMMAND = {"git -C": 2, "git --no-pager": 1, "kubectl -n": 2, "kubectl --namespace": 2}
_DOCKER_OBJECTS = ("builder", "container", "image", "network", "system", "volume")
_LISTS_BRANCHES = ("-a", "-r", "-v", "-l", "--all", "--list", "--show-current")
_GIT_DISCARDS = ("stash drop", "stash clear", "worktree remove", "reflog expire", "reflog delete")
# For the tools of cloud providers, whose subcommands are too many to list.
_CLOUD_DELETES = re.compile(r"rm|rb|(delete|destroy|terminate|remove|purge|uninstall)(-[a-z-]+)?")
_CURL_SENDS = """
    -d -F -T --data --data-raw --data-binary --data-urlencode --json --form --upload-file
    --post-data --post-file --body-data --body-file
"""


def _subcommand(found: StepList, name: str, words: list[Word]) -> None:
    while words and (skipped := _BEFORE_SUBCOMMAND.get(f"{name} {words[0].text}")):
        words = words[skipped:]
    if name == "docker" and words and words[0].text in _DOCKER_OBJECTS:
        words = words[1:]
    verb, args = words[0].text if words else "", Arguments(words[1:])
    table = next(table for names, table in _SUBCOMMANDS.items() if name in names.split())
    if name == "git":
        branch = verb in ("branch", "tag", "push")
        second = args.operands[0].text if args.operands else ""
        discards = f"{verb} {second}" in _GIT_DISCARDS
        if verb in ("branch", "tag", "remote") and not args.operands:
            verb = "log" if all(o in _LISTS_BRANCHES for o, _v in args.options) else verb
        elif args.has("--hard") or (branch and args.has("-d -D --delete")) or discards:
            verb = "rm"
        elif verb == "remote" and second in ("add", "rename", "set-url", "remove", "rm"):
            verb = "add"
        elif verb == "config" and len(args.operands) == 2 and second.startswith("user."):
            verb = "add"  # other settings, such as an alias, can make git run anything later
        elif verb == "push" and (
            args.has("-f --force-with-lease --mirror --prune")
            or any(word.text.startswith((":", "+")) for word in args.operands)
        ):
            found.add("deletes", _("May overwrite other people's work on the server."))
        found.downloads |= verb == "clone"
        found.unpacks |= verb == "clone"
    known = next((each for verbs, each in table.items() if verb in verbs.split()), None)
    if known is None or args.has(_STARTS_PROGRAM):
        found.unknown(f"{name} {verb}".strip())
    else:
        found.add(known[0], _(known[1]))


def _filter(found: StepList, name: str, words: list[Word]) -> None:
    """Describe sed or awk."""
    sed = name.endswith("sed")
    inline = "-e --expression" if sed else "-e --source"
    # `sed -i.bak` has its suffix attached, and `sed -i ''` has it apart.
    words = [Word("-i") if sed and w.text.startswith("-i") else w for w in words if w.text]
    args = Arguments(words, f"{inline} -f --file " + ("-l" if sed else "-F -v -i"))
    scripts = args.values(inline) or args.operands[:1]
    files = args.operands if args.has(f"{inline} -f --file") else args.operands[1:]
    script = "\n".join(word.text for word in scripts)
    effect = sed_effect(script) if sed else awk_effect(script)
    opaque = "-f --file" if sed else "-f --file -E --exec -l --load -o -p -d -D -W --profile"
    known = f"{inline} --in-place --quiet --silent --regexp-extended --null-data --posix".split()
    strange = any(option.startswith("--") and option not in known for option, _v in args.options)
    # A variable in a substitution, as in "s/$old/$new/", is taken for plain text.
    hidden = any(
        word.variable and not (sed and word.text.startswith(("s", "/"))) for word in scripts
    )
    if args.has(opaque) or strange or hidden:
        effect = "unknown"
    if args.has("-i -I --in-place"):
        found.add("changes", _("Edits the text of {what}.", what=named(files)))
    elif effect != "unknown":
        found.add("reads", _("Shows {what} in another form.", what=named(files)))
    if effect == "changes":
        found.add("changes", _("Creates or overwrites files."))
    elif effect == "unknown":
        found.unknown(name)


def _download(found: StepList, name: str, words: list[Word]) -> None:
    """Describe curl or wget. Any request may make a server act, so none only reads."""
    output = "-o --output" if name == "curl" else "-O --output-document"
    others = f"-X -H -u -A -e -m -w -b -x -K {_CURL_SENDS}" if name == "curl" else "-P -U -t -T -o"
    args = Arguments(words, f"{output} {others} --request --method --header --user --retry")
    address = named(args.operands + args.values("--url"))
    method = "".join(word.text.upper() for word in args.values("-X --request --method"))
    found.downloads = True
    if method == "DELETE":
        found.add("deletes", _("Asks {address} to delete something.", address=address))
    elif args.has(_CURL_SENDS) or method not in ("", "GET", "HEAD"):
        found.add("sends", _("Sends data to {address}.", address=address))
    else:
        found.add("sends", _("Contacts {address} and downloads its answer.", address=address))
    files = args.values(output)
    if args.has("-O --remote-name") if name == "curl" else not files:
        files += [Word(file_name(word.text) or "index.html") for word in args.operands]
    found.save([file for file in files if file.text != "-"])


def _tar(found: StepList, name: str, words: list[Word]) -> None:
    if words and not words[0].text.startswith("-"):
        words = [
            Word("-" + words[0].text.replace("f", "") + "f" * ("f" in words[0].text)),
            *words[1:],
        ]
    args = Arguments(words, "-f -C -T -X -I --file")
    archive = named(args.values("-f --file"))
    if args.has("-I -F --to-command --use-compress-program --checkpoint-action --info-script"):
        found.unknown(name)
    if args.has("--remove-files --delete"):
        found.add("deletes", _("Deletes {what}.", what=named(args.operands)))
    if args.has("-x --extract --get"):
        _unpack(found, archive)
    elif args.has("-c -r -u -A --create --append --update"):
        found.add("changes", _("Packs files into an archive."))
    elif args.has("-t --list") and not args.has("--index-file --rsh-command --volno-file"):
        found.add("reads", _("Lists the files in {what}.", what=archive))
    else:
        found.unknown(name)


def _unpack(found: StepList, archive: str) -> None:
    found.unpacks = True
    found.add("changes", _("Unpacks {what}, replacing any file of the same name.", what=archive))


def _zip(found: StepList, name: str, words: list[Word]) -> None:
    args = Arguments(words, "-d -x -P" if name == "unzip" else "-x -P")
    if name == "zip":
        found.add("changes", _("Packs files into an archive."))
        if args.has("-m -d --move --delete"):
            found.add("deletes", _("Deletes {what}.", what=named(args.operands[1:])))
    elif words and words[0].text in ("-l", "-p", "-t") and len(args.options) == 1:
        found.add("reads", _("Shows {what}.", what=named(args.operands[:1])))
    else:
        _unpack(found, named(args.operands[:1]))


def _compress(found: StepList, name: str, words: list[Word]) -> None:
    args = Arguments(words, "-S -C -F -M -T -b -p --suffix")
    what = named(args.operands)
    if args.has("-c -l -t --stdout --list --test") or not (
        args.operands or args.has("--files0 --files")
    ):
        found.add("reads", _("Shows {what} in another form.", what=what))
    else:
        found.unpacks = True
        found.add("changes", _("Replaces {what} with a packed or unpacked copy.", what=what))


def _remote_copy(found: StepList, name: str, words: list[Word]) -> None:
    """Describe rsync or scp."""
    valued = "-P -i -o -l" if name == "scp" else "-e -f --rsh --exclude --include --filter"
    args = Arguments(words, valued)
    others, last = named(args.operands[:-1]), named(args.operands[-1:])
    remote = args.operands and re.match(r"[^/]+:", args.operands[-1].text)
    text = _(
        "Copies {others} to {last}, replacing any file of the same name.", others=others, last=last
    )
    found.add("sends" if remote else "changes", text)
    if any(option.startswith("--del") for option, _given in args.options):
        found.add("deletes", _("Deletes the files in {last} that the source lacks.", last=last))
    if args.has("--remove-source-files"):
        found.add("deletes", _("Deletes {what}.", what=others))


def _tee(found: StepList, name: str, words: list[Word]) -> None:
    args = Arguments(words)
    found.save(args.operands, append=args.has("-a --append"))


def _dd(found: StepList, name: str, words: list[Word]) -> None:
    given = {key: [Word(text)] for key, _equals, text in (w.text.partition("=") for w in words)}
    found.add("reads", _("Shows {what}.", what=named(given.get("if", []))))
    found.save(given.get("of", []))


def _database(found: StepList, name: str, words: list[Word]) -> None:
    """Describe a database client's SQL. The client has commands of its own, so more may happen."""
    from hitl.explain.previews import sql

    inline = "-c --command" if name == "psql" else "-e --execute"
    args = Arguments(words, inline)
    for statement in args.operands[1:] if name == "sqlite3" else args.values(inline):
        parsed = sql.preview(statement.text, ())
        found.steps += [step for step in parsed.steps if step.effect != "unknown"]
        found.warnings |= {warning.text: warning.code for warning in parsed.warnings}
    found.unknown(name)


def _cloud(found: StepList, name: str, words: list[Word]) -> None:
    """Describe a cloud provider's tool. Only a subcommand that plainly deletes is recognised."""
    operands = Arguments(words, "--profile --region --project -n --namespace").operands
    for position, word in enumerate(operands[:4]):
        if _CLOUD_DELETES.fullmatch(word.text):
            command = " ".join([name, *(each.text for each in operands[: position + 1])])
            found.add("deletes", _("Deletes something with {program}.", program=quoted(command)))
            return
    found.unknown(name)


def _network(found: StepList, name: str, words: list[Word]) -> None:
    """Describe ip, route or sysctl where they change a setting."""
    verbs = ("add", "del", "delete", "set", "flush", "change", "replace")
    operands = [word.text for word in Arguments(words).operands]
    if "exec" not in operands and any(text in verbs or "=" in text for text in operands[:2]):
        found.change_setting(name)
    else:
        found.unknown(name)


def _yq(found: StepList, name: str, words: list[Word]) -> None:
    args = Arguments(words)
    if args.has("-i --inplace --in-place"):
        found.add("changes", _("Edits the text of {what}.", what=named(args.operands[-1:])))
    else:
        found.unknown(name)


def _crontab(found: StepList, name: str, words: list[Word]) -> None:
    args = Arguments(words, "-u")
    if args.has("-r"):
        found.add("deletes", _("Deletes all scheduled tasks."))
    elif args.has("-l") and not args.has("-e") and not args.operands:
        found.add("reads", _("Shows facts about the computer."))
    else:
        found.add("changes", _("Replaces the scheduled tasks."))


_GROUPS: dict[str, Callable[[StepList, str, list[Word]], None]] = {
    " ".join(_SUBCOMMANDS): _subcommand,
    "sed gsed awk gawk mawk nawk": _filter,
    "curl wget": _download,
    "tar": _tar,
    "zip unzip": _zip,
    "gzip gunzip bzip2 bunzip2 xz unxz pigz compress uncompress": _compress,
    "rsync scp": _remote_copy,
    "tee sponge": _tee,
    "psql mysql mariadb sqlite3": _database,
    "aws az gcloud gsutil gh helm terraform": _cloud,
    "ip route sysctl": _network,
    "yq": _yq,
    "dd": _dd,
    "crontab": _crontab,
}
BY_OPTIONS = {name: describe for names, describe in _GROUPS.items() for name in names.split()}

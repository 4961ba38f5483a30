"""The programs whose effect follows from their name and a few options."""

from dataclasses import dataclass

from hitl.explain.explanation import Effect
from hitl.i18n import N_


@dataclass(frozen=True)
class Program:
    """What a program does. In its sentence, `{what}` stands for its operands.

    `{first}` and `{last}` stand for one operand, and `{rest}` and `{others}` for those beside it.
    """

    effect: Effect
    sentence: str
    valued: str = ""
    """The options that take a value."""
    saves: str = ""
    """The options whose value is a file that it writes."""
    unless: str = ""
    """The options with which its effect is unknown. "+" stands for any word that starts with it."""
    sets: str = ""
    """The options with which it changes a setting of the computer."""
    most: int | None = None
    """The number of operands beyond which it writes the last as a file, or changes a setting."""


_SHOWS = N_("Shows {what}.")
_SHOWS_PART = N_("Shows part of {what}.")
_REARRANGES = N_("Shows {what} in another form.")
_SEARCHES = N_("Searches {rest} for {first}.")
_LISTS = N_("Lists the files in {what}.")
_INSPECTS = N_("Shows facts about {what}.")
SYSTEM = N_("Shows facts about the computer.")
NETWORK = N_("Looks up {what} on the network.")
_SORTS = N_("Sorts {what}.")
_COPIES = N_("Copies {others} to {last}, replacing any file of the same name.")
_GREP = "-e -f -m -A -B -C -d --regexp --file --include --exclude --exclude-dir"

_GROUPS = {
    "cat tac nl zcat bzcat xzcat gzcat strings": Program("reads", _SHOWS),
    "less zless more": Program("reads", _SHOWS, saves="-o -O --log-file --LOG-FILE", unless="+"),
    "head tail": Program("reads", _SHOWS_PART, "-n -c"),
    "cut": Program("reads", _SHOWS_PART, "-d -f -c -b"),
    "jq": Program("reads", N_("Picks {first} out of {rest}.")),
    "rev od hexdump fold fmt expand unexpand pr column paste join tsort numfmt base32": Program(
        "reads", _REARRANGES, "-d -w -j"
    ),
    "base64 iconv": Program("reads", _REARRANGES, "-f -t -w", saves="-o --output"),
    "xxd": Program("reads", _REARRANGES, "-l -c -g -s", most=1),
    "tr colrm": Program(
        "reads", N_("Replaces or leaves out characters in the text that it shows.")
    ),
    "sort": Program("reads", _SORTS, "-k -t -S -T", "-o --output", "--compress-program"),
    "shuf": Program("reads", _REARRANGES, "-n -i", "-o --output"),
    "uniq": Program("reads", N_("Shows {what} without repeated lines."), "-f -s -w", most=1),
    "wc": Program("reads", N_("Counts the lines, words or characters of {what}.")),
    "grep egrep fgrep zgrep bzgrep": Program("reads", _SEARCHES, _GREP),
    "rg ag": Program("reads", _SEARCHES, f"{_GREP} -g -t", unless="--pre --pager --hostname-bin"),
    "diff cmp comm zdiff": Program("reads", N_("Compares {what}."), "-x -I -U"),
    "ls dir vdir": Program("reads", _LISTS, "-I -w"),
    "tree": Program("reads", _LISTS, "-L -P -I", "-o", "-R"),
    "du": Program("reads", N_("Measures the size of {what}."), "-d -B -t"),
    "stat readlink realpath basename dirname getfacl lsattr namei": Program(
        "reads", _INSPECTS, "-c --format"
    ),
    "md5sum md5 sha1sum sha224sum sha256sum sha384sum sha512sum shasum cksum sum zipinfo": Program(
        "reads", _INSPECTS
    ),
    "which whereis type locate whatis apropos": Program("reads", _INSPECTS),
    "file": Program("reads", _INSPECTS, unless="-C --compile"),
    "man": Program("reads", _INSPECTS, unless="-P -H -C --pager --html --config-file"),
    """pwd whoami who w id groups uname uptime df free ps pstree pgrep pidof top nproc arch tty
    lscpu lsblk lsusb lspci lsmod printenv locale users last logname netstat vmstat iostat getent
    getconf dirs finger lsb_release""": Program("reads", SYSTEM),
    "lsof": Program("reads", SYSTEM, "-c -u -p", unless="-D"),
    "jobs": Program("reads", SYSTEM, unless="-x"),
    "bc factor": Program("reads", N_("Works out {what}.")),
    "hostname": Program("reads", SYSTEM, sets="-F -b --file --boot", most=0),
    "mount": Program("reads", SYSTEM, "-t", sets="-a -o --all --source --target -L -U", most=0),
    "ifconfig": Program("reads", SYSTEM, most=1),
    "history": Program("reads", SYSTEM, sets="-c -d -w -a -r -n -s"),
    "date cal": Program("reads", N_("Shows a date or a time."), "-d -r --date", sets="-s --set"),
    "echo yes seq expr": Program("reads", N_("Shows the text {what}.")),
    "printf": Program("reads", N_("Shows the text {what}."), unless="-v"),
    "test [": Program("reads", N_("Checks a condition."), unless="-v"),
    "sleep wait": Program("reads", N_("Waits.")),
    "cd pushd": Program("reads", N_("Goes to {what}.")),
    "dig host nslookup whois ping traceroute": Program("reads", NETWORK, "-c -t -W"),
    "rm unlink": Program("deletes", N_("Deletes {what}.")),
    "rmdir": Program("deletes", N_("Deletes {what}, if empty.")),
    "shred srm wipefs mkfs mkfs.ext4 mkfs.xfs mkfs.vfat": Program(
        "deletes", N_("Erases {what} for good."), "-n -s -t"
    ),
    "truncate": Program("deletes", N_("Cuts {what} to a set size, losing the rest."), "-s -r"),
    "userdel groupdel dropdb": Program("deletes", N_("Deletes {what}.")),
    "cp": Program("changes", _COPIES, "-t --target-directory -S"),
    "install": Program("changes", _COPIES, "-t -m -o -g", unless="--strip-program -d"),
    "mv": Program(
        "changes",
        N_("Moves or renames {others} to {last}, replacing any file of the same name."),
        "-t --target-directory -S",
    ),
    "rename": Program("changes", N_("Renames {rest}.")),
    "ln link": Program("changes", N_("Makes a link between files: {what}.")),
    "mkdir": Program("changes", N_("Creates the folder {what}."), "-m"),
    "mktemp mkfifo split csplit cpio": Program("changes", N_("Creates or overwrites files.")),
    "touch": Program("changes", N_("Creates {what}, or changes its date."), "-t -d -r"),
    "chmod chattr setfacl": Program("changes", N_("Changes who may use {rest}.")),
    "chown chgrp": Program("changes", N_("Makes {first} the owner of {rest}.")),
    "patch dos2unix unix2dos": Program("changes", N_("Changes the contents of files.")),
    "kill pkill killall": Program("changes", N_("Stops running programs: {what}."), "-s -u"),
    "reboot shutdown poweroff halt": Program("changes", N_("Shuts down or restarts the computer.")),
    "useradd adduser usermod groupadd passwd umount": Program(
        "changes", N_("Changes the computer's settings for {what}.")
    ),
    "mail mailx sendmail mutt": Program("sends", N_("Sends an email to {what}."), "-s -a -r"),
    "nc ncat netcat telnet": Program("sends", N_("Exchanges data with {what}."), unless="-e -c"),
}
PROGRAMS = {name: program for names, program in _GROUPS.items() for name in names.split()}

# These start the command that follows their options. Each has its options that take a value, and
# the number of operands before the command.
WRAPPERS = {
    "sudo": ("-u -g -p -C -D -h -R -T -U -r -t --user --group", 0),
    "doas": ("-u", 0),
    "env": ("-u -C --unset --chdir", 0),
    "nice": ("-n", 0),
    "ionice": ("-c -n", 0),
    "timeout": ("-s -k", 1),
    "stdbuf": ("-i -o -e", 0),
    "time": ("-f", 0),
    "exec": ("-a", 0),
    **dict.fromkeys(["nohup", "coproc", "command", "builtin", "busybox", "setsid"], ("", 0)),
}
SHELLS = {"sh", "bash", "zsh", "dash", "ksh", "ash"}
INTERPRETERS = {"python", "perl", "ruby", "node", "php", "lua", "pwsh", "fish", "csh", "tcsh"}
# These only steer the shell itself.
SILENT = {"true", "false", ":", "exit", "break", "continue", "shift", "read", "popd", "clear"}

"""What `mdmem run` costs beside a shell script that reads, appends and commits; and the demo."""

from bench import (
    CONFIG,
    LOG,
    MDMEM,
    STATE,
    call,
    create_repo,
    medians,
    print_header,
    print_row,
    scratch,
    seconds,
)

FILES = {
    "mdmem.toml": CONFIG,
    "CLAUDE.md": "Be brief.\n",
    LOG: "# Log\n\n- [2026-01-05] The first line.\n",
    STATE: "# State\n\nAll is well.\n",
    "routines/note.md": f"---\nwrites: [{LOG}]\n---\nAdd a line.\n",
}
APPEND = f"echo - [2026-01-06] Line $$. >> {LOG}"
SCRIPT = f"cat CLAUDE.md memory/*.md; {APPEND}; git add memory; git commit -qm Note"


def main() -> None:
    with scratch() as home:
        plain, ours = create_repo(home / "plain", FILES), create_repo(home / "ours", FILES)
        script, run = medians(
            [
                lambda: call("sh", "-c", SCRIPT, cwd=plain),
                lambda: call(MDMEM, "run", "note", "--command", f"sh -c '{APPEND}'", cwd=ours),
            ],
            rounds=30,
        )
        demo = seconds(lambda: call(MDMEM, "demo", cwd=home))
    print_header("Measure", "Result")
    ratio = f"{run * 1000:.0f} ms, {run / script:.1f} times the script's {script * 1000:.1f} ms"
    print_row("`mdmem run`, with an agent that appends a line", ratio)
    print_row("`mdmem demo`", f"{demo:.0f} s")


if __name__ == "__main__":
    main()

"""The entry point of the `backtalk` program."""

import gc


def main() -> None:
    # Objects created by imports live until exit. Scanning them for garbage would take a fifth of a quick command.
    gc.disable()
    from backtalk.cli import main as program

    gc.freeze()
    gc.enable()
    program.main()


if __name__ == "__main__":
    main()

import sys


def main() -> int:
    # A hook runs at every prompt, and has no time for the other commands' imports.
    if sys.argv[1:2] == ["hook"] and not {"-h", "--help"}.intersection(sys.argv):
        from remem.coding import hook

        return hook.main(sys.argv[2:])
    import gc

    from remem import cli

    # With Python's default of 700, collecting takes a tenth of the time that Django needs to load.
    gc.set_threshold(20_000)
    try:
        return cli.main()
    finally:
        gc.freeze()  # spares the exit a walk through every object


if __name__ == "__main__":
    sys.exit(main())

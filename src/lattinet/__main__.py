"""`python -m lattinet` is the same as `lattinet`."""

from lattinet.cli import main

if __name__ == "__main__":
    main()

from backedge.cli import main

main()

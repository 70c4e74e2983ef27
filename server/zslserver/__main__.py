from zslserver.cli import main

main()

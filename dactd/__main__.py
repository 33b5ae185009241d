from dactd.cli.main import main

main()

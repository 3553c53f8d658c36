from mlflowlang.cli import main

main()

from doorward.cli.main import main

main()

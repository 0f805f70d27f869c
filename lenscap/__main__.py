from lenscap.cli.main import main

main()

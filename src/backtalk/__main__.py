from backtalk.cli.main import main

main()

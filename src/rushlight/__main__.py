from rushlight.cli.main import main

main()

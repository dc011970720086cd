from herdmark_services.cli.app import main

main()

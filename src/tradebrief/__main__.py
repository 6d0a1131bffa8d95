from tradebrief.cli.main import main

raise SystemExit(main())

// Old AS2 software makes certificates with negative serial numbers.
//go:debug x509negativeserial=1

// Hub exchanges documents with trading partners, as a YAML file describes. It polls the
// file's sources, takes POST /documents and POST /as2, and serves the console. SIGHUP
// reloads the file, and SIGTERM drains. docs/hub.md has the details.
//
//	go run ./examples/hub [-config partners.yaml [-store STORE | -check | -try FILE]]
package main

import (
	"cmp"
	"context"
	"embed"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	_ "time/tzdata" // schedules name their zones

	"github.com/waybill/waybill/itinerary"
	"github.com/waybill/waybill/itinerary/service"
	"github.com/waybill/waybill/route/console"
	"github.com/waybill/waybill/route/server"
	"github.com/waybill/waybill/saga/memory"
	"github.com/waybill/waybill/saga/stores"
	"github.com/waybill/waybill/transform/xslt"
)

var (
	config    = flag.String("config", "", "the YAML `file`, or a folder with a partners.yaml (default: a demonstration to drop files into)")
	check     = flag.Bool("check", false, "report the configuration's mistakes, and exit")
	try       = flag.String("try", "", "show what would be sent for a `file`, and exit")
	storeName = flag.String("store", "", stores.Usage+" (default: SQLite, beside the configuration)")
	listen    = flag.String("listen", "", "the `address`; other than loopback needs -login (default: 127.0.0.1:8080, or else a free port)")
	secrets   = flag.String("secrets", "/run/secrets", "the `folder` that has a folder for each credential")
	login     = flag.String("login", "", "the `credential` whose user and password open the console and /documents")
	biztalk   = flag.String("biztalk", "", "run BizTalk's functoids in maps, with the `culture` of its server, such as de-DE")
	//go:embed all:demo
	demo embed.FS
)

func main() {
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	if err := run(ctx); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(ctx context.Context) error {
	inspecting := *check || *try != ""
	if flag.NArg() > 0 || inspecting && *config == "" {
		return errors.New("name the configuration with -config FILE; -h lists the flags")
	}
	if *config == "" {
		if err := unpackDemo(); err != nil {
			return err
		}
	}
	if info, err := os.Stat(*config); err == nil && info.IsDir() {
		*config = filepath.Join(*config, "partners.yaml")
	}
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	opts := &service.Options{Credentials: itinerary.CredentialsFunc(credential), ReloadOn: hangups}
	opts.XSLT = xslt.Options{Functoids: *biztalk != "", Culture: *biztalk}
	// The configuration is tried on a store in memory first, so a bad one leaves no trace.
	dry, err := service.New(memory.New(), *config, opts)
	switch {
	case err != nil:
		return err
	case *try != "":
		return dry.TryFile(ctx, *try, os.Stdout)
	case *check:
		fmt.Println(*config, "has no mistakes")
		return nil
	}
	return serve(ctx, opts)
}

func unpackDemo() error {
	dir, err := os.MkdirTemp("", "waybill-")
	if err != nil {
		return err
	}
	*config = filepath.Join(dir, "demo", "partners.yaml")
	advice, _ := demo.ReadFile("demo/advice.txt") // it is embedded
	fmt.Printf(string(advice), filepath.Dir(*config), os.Getpid())
	return os.CopyFS(dir, demo)
}

func credential(name string) (itinerary.Credential, error) {
	secret, err := itinerary.CredentialFiles(os.DirFS(*secrets)).Credential(name)
	if err != nil {
		return secret, fmt.Errorf("%w (-secrets is %s)", err, *secrets)
	}
	return secret, nil
}

func serve(ctx context.Context, opts *service.Options) (err error) {
	var access server.Options
	if *login != "" {
		secret, err := credential(*login)
		if err != nil {
			return fmt.Errorf("-login: %w", err)
		}
		access.Login = &server.Login{User: secret.User, Password: secret.Password}
	}
	web, err := server.Listen(cmp.Or(*listen, "127.0.0.1:8080"), &access)
	if err != nil && *listen == "" && *login == "" { // behind a proxy, a hub must keep its address
		slog.Warn("taking a free port", "because", err)
		web, err = server.Listen("127.0.0.1:0", nil)
	}
	if err != nil {
		return fmt.Errorf("%w (see -listen and -login)", err)
	}
	if *storeName == "" {
		if *storeName, err = service.StoreBeside(*config); err != nil {
			return err
		}
	}
	store, closeStore, err := stores.Open(ctx, *storeName)
	if err != nil {
		return fmt.Errorf("%w (see -store)", err)
	}
	defer func() { err = errors.Join(err, closeStore()) }()
	s, err := service.New(store, *config, opts)
	if err != nil {
		return err
	}
	pages, err := console.New(s.Engine, web.Operator, &console.Options{Hub: s.Hub})
	if err != nil {
		return err
	}
	web.Handle("/", pages)
	web.Handle("/documents", s.Engine.Handler(itinerary.Entry))
	web.HandlePublic("/as2", s.Sources.Handler("as2")) // AS2 verifies its senders itself
	web.HandlePublic("/ready", web.Probe(s.Engine.Ready))
	fmt.Printf("The console is at %s/\n", web.URL())
	slog.Info("serving", "documents", web.URL()+"/documents", "as2", web.URL()+"/as2", "pid", os.Getpid())
	return web.Run(ctx, s)
}

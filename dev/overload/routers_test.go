package overload_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gin-gonic/gin"
	"github.com/go-chi/chi/v5"

	"github.com/ebbretry/ebb/ebbhttp"
)

// routers each serve /shops/NAME/orders and /shops/NAME/logo behind the gate, with no setting.
var routers = map[string]func(gate *ebbhttp.Gate, orders, logo http.HandlerFunc) http.Handler{
	"ServeMux": func(gate *ebbhttp.Gate, orders, logo http.HandlerFunc) http.Handler {
		mux := http.NewServeMux()
		mux.Handle("GET /shops/{name}/orders", orders)
		mux.Handle("GET /shops/{name}/logo", logo)
		return gate.Wrap(mux)
	},
	"around chi": func(gate *ebbhttp.Gate, orders, logo http.HandlerFunc) http.Handler {
		router := chi.NewRouter()
		router.Get("/shops/{name}/orders", orders)
		router.Get("/shops/{name}/logo", logo)
		return gate.Wrap(router)
	},
	"in a subrouter of chi": func(gate *ebbhttp.Gate, orders, logo http.HandlerFunc) http.Handler {
		router := chi.NewRouter()
		router.Route("/shops/{name}", func(shop chi.Router) {
			shop.Use(gate.Wrap)
			shop.Get("/orders", orders)
			shop.Get("/logo", logo)
		})
		return router
	},
	"gin": func(gate *ebbhttp.Gate, orders, logo http.HandlerFunc) http.Handler {
		gin.SetMode(gin.ReleaseMode)
		router := gin.New()
		router.GET("/shops/:name/orders", gin.WrapF(orders))
		router.GET("/shops/:name/logo", gin.WrapF(logo))
		return gate.Wrap(router)
	},
}

// Orders come at three times their capacity of 200 a second.
// A shop's name is a plain word, which no rule takes for an id.
func TestRoutersNeedNoSetting(t *testing.T) {
	for name, route := range routers {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				gate, pool := new(ebbhttp.Gate), make(chan struct{}, 4)
				handler := route(gate, func(http.ResponseWriter, *http.Request) {
					pool <- struct{}{}
					time.Sleep(20 * time.Millisecond)
					<-pool
				}, func(http.ResponseWriter, *http.Request) { time.Sleep(100 * time.Millisecond) })

				const seconds = 30
				random := rand.New(rand.NewPCG(1, 1))
				served := map[string]*atomic.Int64{"orders": {}, "logo": {}}
				var calls sync.WaitGroup
				for i := range 700 * seconds {
					time.Sleep(time.Duration(random.ExpFloat64() / 700 * 1e9))
					page := "orders"
					if i%7 == 0 {
						page = "logo"
					}
					letter := func() int { return 'a' + random.IntN(26) }
					path := fmt.Sprintf("/shops/ann%c%c%c/%s", letter(), letter(), letter(), page)
					calls.Go(func() {
						ctx, cancel := context.WithTimeout(t.Context(), time.Second)
						defer cancel()
						answer := httptest.NewRecorder()
						handler.ServeHTTP(answer, httptest.NewRequestWithContext(ctx, http.MethodGet, path, nil))
						if answer.Code == http.StatusOK && ctx.Err() == nil {
							served[page].Add(1)
						}
					})
				}
				calls.Wait()

				orders, logos := served["orders"].Load(), served["logo"].Load()
				if orders < 160*seconds || logos != 100*seconds {
					t.Errorf("it served %d orders and %d logos", orders, logos)
				}
				var limited []string
				for _, route := range gate.State().Routes {
					if route.Limit > 0 {
						limited = append(limited, strings.Replace(route.Name, "{name}", "*", 1))
					}
					if strings.Contains(route.Name, "ann") {
						t.Errorf("%s is shown", route.Name)
					}
				}
				if fmt.Sprint(limited) != "[GET /shops/*/orders]" {
					t.Errorf("it limits %q", limited)
				}
			})
		})
	}
}

package engine

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/recrawl/recrawl/batch/store"
	"github.com/recrawl/recrawl/internal/engine/download"
	"github.com/recrawl/recrawl/internal/engine/state"
)

// refusalLasts is how long an account whose login was refused is not tried again, unless its credentials change.
const refusalLasts = 24 * time.Hour

// rememberRefusals keeps refused logins in the store, so that batch after batch does not lock the account.
func rememberRefusals(ctx context.Context, s store.Store, options *download.Options) error {
	if len(options.Accounts) == 0 {
		return nil
	}
	refusals, err := state.ReadRefusals(ctx, s)
	options.Accounts = slices.Clone(options.Accounts)
	for i, account := range options.Accounts {
		if known := refusals[account.Name]; known.Version == account.Version && time.Since(known.At) < refusalLasts {
			options.Accounts[i].Refusal = errors.New(known.Cause + "; it is tried again after a day, or once its settings change")
		}
	}
	secrets := options.Client.Secrets
	log := options.Log
	options.OnLogin = func(ctx context.Context, account *download.Account, cause error) {
		var refusal *state.Refusal
		if cause != nil {
			refusal = &state.Refusal{At: time.Now(), Version: account.Version, Cause: state.Clip(secrets.Mask(cause.Error()), state.MaxErrorText)}
		} else if _, wasRefused := refusals[account.Name]; !wasRefused {
			return
		}
		if err := state.SetRefusal(ctx, s, account.Name, refusal); err != nil {
			log.Warn().Err(err).Msg("how a login went was not stored")
		}
	}
	return err
}

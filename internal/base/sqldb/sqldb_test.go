package sqldb_test

import (
	"strings"
	"testing"

	"github.com/recrawl/recrawl/internal/testenv"
)

func TestMySQLTakesTheParametersOfOtherClients(t *testing.T) {
	t.Parallel()
	dsn := testenv.MariaDB(t)
	db := testenv.OpenSQL(t, dsn+"?useSSL=false&useUnicode=true&characterEncoding=UTF-8&serverTimezone=Asia/Shanghai&autoReconnect=true"+
		"&allowPublicKeyRetrieval=true&connectTimeout=3000&default-character-set=utf8mb4&charset=utf8mb4,utf8&parseTime=True&loc=Asia/Shanghai"+
		"&sessionVariables=wait_timeout=77,sql_mode='ANSI_QUOTES'&time_zone=%27%2B08:00%27")
	testenv.Equal(t, testenv.Column(t, db, "SELECT CONCAT_WS(' ', @@wait_timeout, @@sql_mode, @@time_zone)"), []string{"77 ANSI_QUOTES +08:00"})

	// The server has no TLS.
	testenv.OpenSQL(t, "jdbc:"+dsn+"?sslMode=PREFERRED", "SELECT 1")
	testenv.Contains(t, testenv.OpenSQL(t, dsn+"?ssl-mode=REQUIRED").PingContext(t.Context()), "TLS")
}

func TestPostgreSQLTakesKeywords(t *testing.T) {
	t.Parallel()
	_, port, _ := strings.Cut(strings.TrimSuffix(testenv.PostgreSQL(t), "/postgres"), "127.0.0.1:")
	db := testenv.OpenSQL(t, "host=127.0.0.1 port="+port+" user=test password='a b' dbname=postgres")
	testenv.Equal(t, testenv.Column(t, db, "SELECT current_user"), []string{"test"})
}

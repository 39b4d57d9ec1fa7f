package xsd_test

import (
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/waybill/waybill/transform/xsd"
)

func TestAnImportedElementIsNoRoot(t *testing.T) {
	in := func(space, content string) *fstest.MapFile {
		return &fstest.MapFile{Data: []byte(
			`<xs:schema xmlns:xs="http://www.w3.org/2001/XMLSchema" targetNamespace="` + space + `">` + content + `</xs:schema>`)}
	}
	fsys := fstest.MapFS{
		"parts.xsd": in("urn:parts", `<xs:element name="Note" type="xs:string"/>`+
			`<xs:simpleType name="Text"><xs:restriction base="xs:string"/></xs:simpleType>`),
		"invoice.xsd":  in("urn:invoice", `<xs:import namespace="urn:parts" schemaLocation="parts.xsd"/><xs:element name="Invoice"/>`),
		"includes.xsd": in("urn:invoice", `<xs:include schemaLocation="invoice.xsd"/>`),
		"imports.xsd":  in("urn:wrapper", `<xs:import namespace="urn:invoice" schemaLocation="includes.xsd"/>`),
		"twice.xsd":    schema(`<xs:import namespace="urn:wrapper" schemaLocation="imports.xsd"/>`),
	}
	const note = `<Note xmlns="urn:parts">x</Note>`
	const typed = `<Invoice xmlns:p="urn:parts" xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance" xsi:type="p:Text"/>`
	for _, name := range []string{"invoice.xsd", "includes.xsd", "imports.xsd", "twice.xsd"} {
		x, err := xsd.Load(fsys, name)
		require.NoError(t, err)
		assert.NoError(t, check(t, x, `<Invoice xmlns="urn:invoice"/>`), name)
		assert.Contains(t, findings(t, check(t, x, note))[0].Text, "is only imported", name)
		assert.Contains(t, findings(t, check(t, x, typed))[0].Text, "is not a root", name)
	}

	x, err := xsd.LoadWith(fsys, "invoice.xsd", &xsd.Options{Others: []string{"parts.xsd"}})
	require.NoError(t, err)
	assert.NoError(t, check(t, x, note))
}

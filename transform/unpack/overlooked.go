package unpack

import (
	"fmt"
	"slices"
)

// A plain PDF beside an XML invoice is mostly its copy, or the sender's terms. But it may
// be a second invoice, which would be lost as a companion. This file holds those
// companions that the documents beside them do not account for.

// holdOverlooked gives an Err to each companion that is probably a document.
func (w *walk) holdOverlooked() {
	if !slices.ContainsFunc(w.leaves, leaf.isDocument) {
		return // the container fails as a whole
	}
	// The mails of a mailbox have nothing to do with each other.
	byMail := map[[4]string][]*leaf{}
	for i, f := range w.leaves {
		mail := [4]string{f.Facts[FactMessageID], f.Facts[FactFrom], f.Facts[FactDate], f.Facts[FactSubject]}
		byMail[mail] = append(byMail[mail], &w.leaves[i])
	}
	for _, files := range byMail {
		holdAmong(files)
	}
}

func holdAmong(files []*leaf) {
	documents := documentsIn(files)
	var unexplained []*leaf
	for _, f := range files {
		if !f.mayBeDocument() {
			continue
		}
		name := parseName(f.Name)
		own, isOwn := documents.ownerOf(name)
		like := documents.byShape[name.shape]
		switch {
		case isOwn && f.isPages():
			documents.copied[own] = true
		case !isOwn && like != "" && name.isNumbered():
			f.hold(fmt.Sprintf("it is named like %q, with another number", like))
		case name.isSupplement():
		case len(f.Body) == 0 && documents.endings[name.ending] && !noteName.MatchString(baseName(f.Name)):
			f.hold("its name ends as a document's does")
		case f.isPages() && name.mayBeABill():
			unexplained = append(unexplained, f)
		}
	}
	// Each document may have one copy under any name. Nothing tells which file is too many.
	if len(unexplained) > documents.count-len(documents.copied) {
		for _, f := range unexplained {
			f.hold("more PDFs and scans are named as bills than there are documents that they could be copies of")
		}
	}
}

func (f leaf) isDocument() bool { return f.Why == "" }

// mayBeDocument leaves out a PDF's attachments, and a mail's own text.
func (f leaf) mayBeDocument() bool {
	return f.isPages() || f.byContent && (f.Doubtful || f.Why == anImage)
}

// isPages is true for a PDF without an invoice, and for a scan.
func (f leaf) isPages() bool {
	isScan := f.Why == anImage && startsWith(f.Body, "II*\x00", "MM\x00*")
	return isScan || f.Doubtful && f.ContentType == pdfType
}

func (f *leaf) hold(reason string) {
	f.Err = located(f.File, fmt.Errorf("%w: it is %s, but %s; correct it with the document, or cancel it if it is none",
		ErrMaybeDocument, f.Why, reason))
}

// documentNames are those of a mail's or an archive's documents.
type documentNames struct {
	count int
	// byKey has each document's number among them, and byShape a name of that shape.
	byKey   map[string]int
	byShape map[string]string
	endings map[string]bool
	// copied has the documents whose visual copy has been found by its name.
	copied map[int]bool
}

func documentsIn(files []*leaf) documentNames {
	d := documentNames{byKey: map[string]int{}, byShape: map[string]string{}, endings: map[string]bool{}, copied: map[int]bool{}}
	for _, f := range files {
		if !f.isDocument() {
			continue
		}
		d.add(f.Name)
		if f.wrapped {
			d.add(f.In[len(f.In)-1]) // factur-x.xml says less than the name of its PDF
			if parseName(f.In[len(f.In)-1]).ending == ".pdf" {
				d.copied[d.count] = true
			}
		}
		d.count++
	}
	return d
}

func (d documentNames) add(text string) {
	name := parseName(text)
	d.byKey[name.key()] = d.count
	d.endings[name.ending] = name.ending != ""
	if name.isNumbered() {
		d.byShape[name.shape] = text
	}
}

// ownerOf finds the document that a file is named after, as INV-1_2.pdf is after INV-1.xml.
func (d documentNames) ownerOf(name fileName) (document int, found bool) {
	document, found = d.byKey[name.key()]
	for n := len(name.numbers) - 1; n > 0 && !found; n-- {
		document, found = d.byKey[numbersKey(name.numbers[:n])]
	}
	return document, found
}

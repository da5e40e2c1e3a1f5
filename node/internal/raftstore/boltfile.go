package raftstore

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/fnv"
	"io"
	"os"
)

// The layout of a bbolt file, version 2.
const (
	pageHeaderBytes   = 16 // id 8, kind 2, count 2, overflow 4
	elementBytes      = 16 // branch: offset 4, key size 4, child 8. leaf: flags 4, offset 4, key size 4, value size 4
	bucketHeaderBytes = 16 // root page 8, or 0 if the page follows inline; sequence 8
	metaBytes         = 64 // magic 4, version 4, page size 4, flags 4, root bucket 16, freelist 8, pages 8, transaction 8, checksum 8
	branchPage        = 1
	leafPage          = 2
	bucketFlag        = 1
)

// checkBoltFile verifies the structure of raft-boltdb's file, before bbolt
// opens it. bbolt trusts its pages. Given a damaged one it may panic in a
// goroutine of its own or recurse without end, and neither can be recovered
// from; its Check does the same. Given a damaged meta page it silently goes
// back one transaction, which here is an append or a vote already answered.
func checkBoltFile(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	f := &boltFile{file: file, used: make(map[uint64]bool)}
	root, err := f.readMetas()
	if err != nil {
		return err
	}
	var buckets []string
	err = f.walk(root, &tree{flags: bucketFlag, visit: func(name, bucket []byte) error {
		buckets = append(buckets, string(name))
		return f.walkBucket(bucket, func(key, value []byte) error {
			if string(name) == "conf" {
				_, err := unsealValue(key, value)
				return err
			}
			if len(key) != 8 {
				return errors.New("a log entry has a malformed key")
			}
			return nil
		})
	}})
	if err == nil && fmt.Sprint(buckets) != "[conf logs]" {
		return errors.New("it lacks the log or the votes")
	}
	return err
}

type boltFile struct {
	file            *os.File
	pageSize, pages uint64
	used            map[uint64]bool
}

// A tree is the state of a walk through one bucket.
type tree struct {
	flags uint32 // of every leaf element
	visit func(key, value []byte) error
	last  []byte // the last key of a leaf
	floor []byte // the last key of any page
}

func u32(b []byte) uint64 { return uint64(binary.NativeEndian.Uint32(b)) }
func u64(b []byte) uint64 { return binary.NativeEndian.Uint64(b) }

// readMetas returns the root page of the newer of the two meta pages. Both
// must be sound: each fits in a sector, so a power cut cannot tear one.
func (f *boltFile) readMetas() (root uint64, err error) {
	var newest uint64
	for page := range uint64(2) {
		meta := make([]byte, metaBytes)
		if _, err := f.file.ReadAt(meta, int64(page*f.pageSize+pageHeaderBytes)); err != nil {
			return 0, fmt.Errorf("meta page %d: %w", page, err)
		}
		sum := fnv.New64a()
		sum.Write(meta[:56])
		if sum.Sum64() != u64(meta[56:]) {
			return 0, fmt.Errorf("meta page %d fails its checksum", page)
		}
		if transaction := u64(meta[48:]); transaction >= newest {
			newest, f.pageSize, root, f.pages = transaction, u32(meta[8:]), u64(meta[16:]), u64(meta[40:])
		}
	}
	size, err := f.file.Seek(0, io.SeekEnd)
	if err == nil && uint64(size) < f.pages*f.pageSize {
		err = errors.New("it has been cut short")
	}
	return root, err
}

func (f *boltFile) walkBucket(bucket []byte, visit func(key, value []byte) error) error {
	if len(bucket) == bucketHeaderBytes {
		return f.walk(u64(bucket), &tree{visit: visit})
	}
	if len(bucket) < bucketHeaderBytes+pageHeaderBytes || u64(bucket) != 0 {
		return errors.New("a bucket is malformed")
	}
	inline := bucket[bucketHeaderBytes:]
	size, err := f.walkElements(inline, &tree{visit: visit})
	if err == nil && size != uint64(len(inline)) {
		return errors.New("a bucket has lost elements")
	}
	return err
}

func (f *boltFile) walk(id uint64, t *tree) error {
	if id < 2 || id >= f.pages {
		return fmt.Errorf("page %d does not exist", id)
	}
	header := make([]byte, pageHeaderBytes)
	if _, err := f.file.ReadAt(header, int64(id*f.pageSize)); err != nil {
		return err
	}
	span := 1 + u32(header[12:])
	if u64(header) != id || id+span > f.pages {
		return fmt.Errorf("page %d has a malformed header", id)
	}
	for part := id; part < id+span; part++ {
		if f.used[part] {
			return fmt.Errorf("page %d is used twice", part)
		}
		f.used[part] = true
	}
	page := make([]byte, span*f.pageSize)
	if _, err := f.file.ReadAt(page, int64(id*f.pageSize)); err != nil {
		return err
	}
	size, err := f.walkElements(page, t)
	if err == nil && size == pageHeaderBytes {
		err = errors.New("it is empty")
	}
	if err != nil {
		return fmt.Errorf("page %d: %w", id, err)
	}
	return nil
}

// walkElements returns how many bytes of the page are in use. bbolt packs keys
// and values tightly after the elements, so a wrong count or size shows as an
// offset that is out of place.
func (f *boltFile) walkElements(page []byte, t *tree) (uint64, error) {
	kind, count := binary.NativeEndian.Uint16(page[8:]), uint64(binary.NativeEndian.Uint16(page[10:]))
	end := pageHeaderBytes + count*elementBytes
	if kind != branchPage && kind != leafPage || end > uint64(len(page)) {
		return 0, errors.New("its header is malformed")
	}
	for i := range count {
		at := pageHeaderBytes + i*elementBytes
		element := page[at:]
		flags, offset, keySize, valueSize := uint64(t.flags), u32(element), u32(element[4:]), uint64(0)
		if kind == leafPage {
			flags, offset, keySize, valueSize = u32(element), u32(element[4:]), u32(element[8:]), u32(element[12:])
		}
		if flags != uint64(t.flags) || at+offset != end || end+keySize+valueSize > uint64(len(page)) {
			return 0, fmt.Errorf("element %d is malformed", i)
		}
		key, value := page[end:][:keySize], page[end+keySize:][:valueSize]
		end += keySize + valueSize
		if bytes.Compare(key, t.last) <= 0 || bytes.Compare(key, t.floor) < 0 {
			return 0, fmt.Errorf("element %d is out of order", i)
		}
		t.floor = key

		var err error
		if kind == leafPage {
			t.last, err = key, t.visit(key, value)
		} else {
			err = f.walk(u64(element[8:]), t)
		}
		if err != nil {
			return 0, err
		}
	}
	return end, nil
}

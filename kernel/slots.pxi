# Reads an attribute of an object that has no C type. Most such objects are msgspec's records, whose
# fields are slots. Python looks a slot up by name at every read, and this remembers where it lies.
# cython_run.py puts `read_attribute` in the place of Cython's own call.

cdef extern from *:
    """
    #include <structmember.h>

    #define KNOWN_SLOTS 1024

    /* A type's version changes whenever the type does, and no two types share one. */
    typedef struct { PyObject *name; unsigned int version; int offset; } KnownSlot;
    static KnownSlot known_slots[KNOWN_SLOTS];

    /* Where instances of the type hold the attribute, or 0 if it is not a plain slot. */
    static int slot_offset(PyTypeObject *type, PyObject *name) {
        PyObject *found = _PyType_Lookup(type, name);
        PyMemberDef *slot;
        if (type->tp_getattro != PyObject_GenericGetAttr || found == NULL) return 0;
        if (!Py_IS_TYPE(found, &PyMemberDescr_Type)) return 0;
        if (!PyType_IsSubtype(type, PyDescr_TYPE(found))) return 0;
        slot = ((PyMemberDescrObject *)found)->d_member;
        return slot->type == T_OBJECT_EX && !(slot->flags & ~READONLY) ? (int)slot->offset : 0;
    }

    /* `name` is one of the module's constants, so its address stands for it. */
    static PyObject *read_attribute(PyObject *owner, PyObject *name) {
        PyTypeObject *type = Py_TYPE(owner);
        unsigned int version = type->tp_version_tag;
        KnownSlot *known = &known_slots[(((size_t)name >> 4) ^ version) % KNOWN_SLOTS];
        if (known->name != name || known->version != version) {
            known->offset = version ? slot_offset(type, name) : 0;
            known->name = name;
            known->version = version;
        }
        if (known->offset) {
            PyObject *value = *(PyObject **)((char *)owner + known->offset);
            if (value != NULL) return Py_NewRef(value);
        }
        return PyObject_GetAttr(owner, name);
    }
    """

# Admits every pod unread. No policy can cost less.
package system

fits := true
